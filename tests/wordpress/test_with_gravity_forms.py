"""The plugin on the real Gravity Forms, which GRAVITY_FORMS_DIR names, and in a real browser."""

import base64
import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from harness import wait_for
from harness.wait import PATIENCE_S
from wordpress.host import PASSWORD

WITH_GRAVITY_FORMS = True
KEY = "ck_0123456789:cs_0123456789"
NAME = "Ada \\ O'Neil <3 & {all_fields}"
SETTING = "_gform_setting_"


@pytest.fixture(scope="module", autouse=True)
def gravity_forms(deployed):
    deployed.php(
        """
        update_option('gravityformsaddon_gravityformswebapi_settings', ['enabled' => '1']);
        update_option('gform_pending_installation', false);
        update_option('gform_enable_async_notifications', true);
        update_option('show_avatars', false);
        (new GFWebAPI())->maybe_upgrade_schema(true);
        foreach (['ada' => 'subscriber', 'reader' => 'editor'] as $user_login => $role) {
            $user_email = "$user_login@example.com";
            wp_insert_user(compact('user_login', 'user_email', 'user_pass', 'role'));
        }
        get_user_by('login', 'reader')->add_cap('gravityforms_view_entries');
        $wpdb->insert('wp_gf_rest_api_keys', [
            'user_id' => 1, 'permissions' => 'read_write', 'truncated_key' => '',
            'consumer_key' => GFWebAPI::api_hash($key[0]), 'consumer_secret' => $key[1],
        ]);
        """,
        key=KEY.split(":"),
        user_pass=PASSWORD,
    )
    host = deployed.host
    (host.folder / "key").write_text(KEY)
    options = ["--secret-file", host.folder / "key", "--ca-file", host.certificate]
    deployed.stack.cli("site", "set", "acme", "--gravity-forms", host.url, *options)


@pytest.fixture
def log_in(browser, site, request):
    """With SCREENSHOTS_DIR set, `page.shot(name)` leaves a picture there."""
    errors = []

    def log_in(user):
        context = browser.new_context(base_url=site.host.url, ignore_https_errors=True)
        request.addfinalizer(context.close)
        context.set_default_timeout(PATIENCE_S * 1000)
        context.route(lambda url: not url.startswith(site.host.url), lambda route: route.abort())
        context.request.post("/wp-login.php", form={"log": user, "pwd": PASSWORD}, max_redirects=0)
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: errors.append(error.stack))
        folder = os.environ.get("SCREENSHOTS_DIR")
        page.shot = lambda name: (
            folder and page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        )
        return page

    yield log_in
    assert [error for error in errors if "plugins/rondo" in error] == []


class Form:
    """A form for logged-in visitors, which mails each entry's owner."""

    def __init__(self, site):
        self.site = site
        message = "{is_auto_submission} / {resubmission_progress} / {feed_label}"
        self.subject = str(uuid.uuid4())
        mail = {"id": "m", "name": "Receipt", "event": "form_submission", "isActive": True}
        mail |= {"to": "{user:user_email}", "subject": self.subject, "message": message}
        plans = [{"text": text, "value": text} for text in ("Repeat", "Once")]
        form = {"title": "Rent", "requireLogin": True, "notifications": {"m": mail}}
        form["fields"] = [
            {"id": 1, "type": "text", "label": "Name", "personalDataErase": True},
            {"id": 2, "type": "select", "label": "Plan", "choices": plans},
            {"id": 3, "type": "time", "label": "Due at", "timeFormat": "12"},
            {"id": 4, "type": "text", "label": "How often"},
            {"id": 5, "type": "fileupload", "label": "Lease"},
        ]
        erasing = {"enabled": True, "identificationField": "created_by"}
        erasing["columns"] = {"user_agent": {"erase": True}, "source_url": {"erase": True}}
        form["personalData"] = {"exportingAndErasing": erasing}
        self.id = site.php("return GFAPI::add_form($form);", form=form)
        self.feed = None

    def add_feed(self, **settings):
        settings = {"feedName": "Monthly", "every": "1", "unit": "month"} | settings
        code = "return Rondo\\Addon::get_instance()->save_feed_settings(0, $id, $settings);"
        self.feed = self.site.php(code, id=self.id, settings=settings)

    def submit(self, name=NAME):
        """As the visitor ada."""
        entry = self.site.php(
            """
            wp_set_current_user(2);
            define('REST_REQUEST', true);
            return GFAPI::submit_form($id, wp_slash($inputs))['entry_id'];
            """,
            id=self.id,
            inputs={"input_1": name, "input_2": "Repeat"},
        )
        return str(entry)

    def start(self, **settings):
        self.add_feed(**settings)
        parent = self.submit()
        self.series(parent)
        return parent

    def name(self, parent):
        return f"acme/{self.id}/wp-{self.feed}/{parent}"

    def series(self, parent, **expected):
        return self.site.stack.series(self.name(parent), **expected)

    def entries(self):
        return self.site.php("return array_reverse(GFAPI::get_entries($id));", id=self.id)

    def mail(self):
        """For children."""
        mail = [mail for mail in self.site.host.mail() if mail["subject"] == self.subject]
        return [mail for mail in mail if "true /" in mail["message"]]

    def post_child(self, parent, occurrence, key=KEY, sent_ms=1):
        """As Rondo does."""
        inputs = {"input_1": "Ada", "rondo_occurrence": occurrence, "rondo_parent": parent}
        body = urlencode(inputs | {"rondo_feed": f"wp-{self.feed}", "rondo_time": sent_ms})
        return self.call("submissions", body.encode(), key)

    def call(self, route, body=None, key=KEY):
        headers = (
            {"Authorization": f"Basic {base64.b64encode(key.encode()).decode()}"} if key else {}
        )
        path = f"/wp-json/gf/v2/forms/{self.id}/{route}"
        status, text = self.site.host.request(path, body, **headers)
        return status, json.loads(text)

    def page_url(self):
        post = {"post_content": f'[gravityform id="{self.id}"]', "post_status": "publish"}
        return self.site.php("return get_permalink(wp_insert_post($post));", post=post)

    def entry_url(self, entry):
        return f"/wp-admin/admin.php?page=gf_entries&view=entry&id={self.id}&lid={entry}"


@pytest.fixture
def form(site):
    return Form(site)


def setting(page, name):
    return page.locator(f'[name="{SETTING}{name}"]')


def test_connecting_in_wp_admin(site, log_in):
    site.php("Rondo\\Connection::forget();")
    page = log_in("admin")
    page.goto("/wp-admin/admin.php?page=gf_settings&subview=rondo")
    setting(page, "url").fill(site.rondo.url)
    setting(page, "token").fill("wrong")
    page.click("#rondo-test")
    expect(page.locator("#rondo-test-result")).to_contain_text("Rondo says")
    page.click("#gform-settings-save")
    expect(page.locator(".gform-settings-validation__error")).to_contain_text("Rondo says")

    setting(page, "token").fill(site.token)
    page.click("#gform-settings-save")
    expect(page.get_by_text("Connected as the site acme")).to_be_visible()
    assert site.token not in page.content()
    page.click("#rondo-test")
    expect(page.locator("#rondo-test-result")).to_contain_text(site.host.url)
    page.shot("settings")
    assert site.stack.json("site", "list")[0]["timezone"] == "Europe/Lisbon"


def test_from_a_feed_in_wp_admin_to_a_child_and_a_pause(site, form, log_in):
    page = log_in("admin")
    page.goto(
        f"/wp-admin/admin.php?page=gf_edit_forms&view=settings&subview=rondo&id={form.id}&fid=0"
    )
    preview = page.locator("#rondo-preview")
    setting(page, "at").fill("25:00")
    expect(preview).to_contain_text("Rondo says")
    setting(page, "at").fill("14:30")
    setting(page, "max_successes").fill("3")
    expect(preview).to_contain_text("14:30 WE")
    setting(page, "label").fill("{form_title} for {Name:1} ({user:user_login})")
    page.check("#start_condition_conditional_logic")
    page.select_option("#start_condition_rule_field_0", "2")
    page.select_option("#start_condition_rule_value_0", "Repeat")
    page.check("#run_condition_conditional_logic")
    page.select_option("#run_condition_rule_operator_0", "isnot")
    page.fill("#run_condition_rule_value_0", "gone")
    for section in ("sources", "values"):
        page.click(f"#gform_settings_section_collapsed_{section}")
    setting(page, "override_3").fill("{time}")
    page.click("#gform-settings-save")
    page.wait_for_url(lambda url: "fid=0" not in url)
    expect(page.locator("#start_condition_rule_value_0")).to_have_value("Repeat")
    expect(preview).to_contain_text("14:30 WE")
    page.shot("feed")
    form.feed = page.url.rpartition("fid=")[2]
    [feed] = site.stack.json("feed", "list", "--site", "acme", "--form", form.id)
    rules = [feed["feed"][f"{kind}_condition"]["rules"] for kind in ("start", "run")]
    assert rules == [
        [{"field": "2", "operator": "is", "value": "Repeat"}],
        [{"field": "1", "operator": "isnot", "value": "gone"}],
    ]

    url = form.page_url()
    visitor = log_in("ada")
    for plan in ("Once", "Repeat"):
        visitor.goto(url)
        visitor.fill('[name="input_1"]', NAME)
        visitor.select_option('[name="input_2"]', plan)
        visitor.click('.gform_wrapper [type="submit"]')
        expect(visitor.locator(".gform_confirmation_message")).to_be_visible()
    once, parent = wait_for(lambda: (all := form.entries())[1]["is_parent_submission"] and all)
    assert not once["is_parent_submission"]

    page.goto(form.entry_url(parent["id"]))
    card = page.locator("#rondo-card")
    expect(card).to_contain_text("2:30 pm WE")
    card.get_by_role("button", name="Run now").click()
    form.series(parent["id"], successes=1)
    _, parent, child = form.entries()
    label = f"Rent for {parent['1']} (ada)"
    assert (child["1"], child["3"], child["created_by"]) == (parent["1"], "02:30 pm", "2")
    assert (child["is_auto_submission"], child["resubmission_progress"]) == ("1", "1 of 3")
    assert (child["feed_label"], parent["feed_label"]) == (label, label)
    assert parent["total_resubmissions"] == "1"
    [mail] = form.mail()
    assert mail["to"] == "ada@example.com"
    assert "true / 1 of 3 / Rent for Ada \\ O&#039;Neil &lt;3" in mail["message"]
    assert "{all_fields} (ada)" in mail["message"]

    card.get_by_role("button", name="Pause", exact=True).click()
    expect(card.locator(".rondo-status")).to_have_text("Paused")
    form.series(parent["id"], status="paused")
    card.get_by_role("button", name="Resume").click()
    expect(card.locator(".rondo-status")).to_have_text("Active")
    card.get_by_text("Change the schedule").click()
    card.locator('[data-name="every"]').fill("2")
    card.get_by_role("button", name="Reschedule").click()
    expect(card).to_contain_text("every 2 months")
    card.get_by_text("Change the schedule").click()
    card.locator('[data-name="when"]').fill("2099-03-01T09:00")
    card.get_by_role("button", name="Move it and all later runs").click()
    expect(card).to_contain_text("March 1, 2099 9:00 am")
    card.get_by_text("Change the schedule").click()
    card.get_by_text("History").click()
    expect(card).to_contain_text(", for admin")
    expect(card.locator("h4")).to_have_text(label)
    page.shot("card")
    card.get_by_role("link", name=f"#{child['id']}").first.click()
    expect(card.get_by_role("link", name=f"#{parent['id']}")).to_be_visible()
    page.shot("child")

    reader = log_in("reader")
    reader.goto(form.entry_url(parent["id"]))
    expect(reader.locator("#rondo-card .rondo-status")).to_have_text("Active")
    expect(reader.locator("#rondo-card button")).to_have_count(0)


def test_bulk_actions_columns_filters_and_the_queue(site, form, log_in):
    parents = [form.submit("Ada"), form.submit("Lin")]
    form.add_feed(label="{Name:1}")
    columns = [
        "1",
        "is_auto_submission",
        "feed_label",
        "is_parent_submission",
        "total_resubmissions",
    ]
    site.php("GFFormsModel::update_grid_column_meta($id, $columns);", id=form.id, columns=columns)
    page = log_in("admin")
    entries = f"/wp-admin/admin.php?page=gf_entries&id={form.id}"
    for action, outcome in [("start", "2 series"), ("run", "2 series"), ("start", "is a child")]:
        page.goto(entries)
        page.check("#cb-select-all-1")
        page.select_option("#bulk-action-selector-top", f"rondo_{action}")
        page.click("#doaction")
        expect(page.locator(".rondo-outcome")).to_contain_text(outcome)
        for parent in parents:
            form.series(parent, successes=int(outcome != "2 series" or action == "run"))
        if action == "run":
            page.reload()
    assert len(form.entries()) == 4
    page.shot("entries")
    page.goto(entries + "&field_id=is_auto_submission&operator=is&s=1")
    expect(page.locator("#the-list tr")).to_have_count(2)

    site.stack.cli("series", "pause", form.name(parents[1]))
    page.goto("/wp-admin/admin.php?page=rondo")
    expect(page.locator(".rondo-health")).to_contain_text("The workers last looked")
    page.shot("queue")
    page.select_option('[name="form"]', str(form.id))
    page.select_option('[name="status"]', "paused")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("#rondo-queue tbody a")).to_have_text(["Lin"])


def test_a_visitors_own_schedule_and_file_an_edit_in_wp_admin_and_other_feeds(site, form, log_in):
    form.add_feed(from_interval="4")
    site.php("GFAPI::add_feed($id, ['feedName' => 'Other'], 'probe');", id=form.id)
    page = log_in("admin")
    page.goto(form.page_url())
    page.fill('[name="input_4"]', "Every 2 weeks")
    lease = {"name": "lease.txt", "mimeType": "text/plain", "buffer": b"The lease"}
    page.set_input_files('[name="input_5"]', lease)
    page.click('.gform_wrapper [type="submit"]')
    [parent] = wait_for(form.entries)
    assert "every 2 weeks" in form.series(parent["id"])["schedule"]

    page.goto(form.entry_url(parent["id"]))
    page.click("#gform_edit_button")
    page.fill('[name="input_4"]', "Weekly")
    page.click("#gform_update_button")
    wait_for(lambda: "every week" in form.series(parent["id"])["schedule"])
    site.stack.cli("series", "run", form.name(parent["id"]))
    [parent, child] = form.entries()
    assert child["5"] != parent["5"]
    assert (
        site.host.request(urlsplit(child["5"].strip('[]"').replace("\\", "")).path)[1]
        == "The lease"
    )
    assert site.php("return gform_get_meta($id, 'probe_saw');", id=child["id"]) == "1"

    form.add_feed(override_1="{nonsense}")
    page.goto(f"/wp-admin/admin.php?page=gf_edit_forms&view=settings&subview=rondo&id={form.id}")
    expect(page.locator(".rondo-notice")).to_contain_text("nonsense")
    page.shot("feeds")
    page.locator(".rondo-notice").get_by_text("Dismiss").click()
    expect(page.locator(".rondo-notice")).to_have_count(0)
    site.php("GFAPI::delete_feed($id);", id=form.feed)


def test_the_card_starts_an_entry_and_retries_its_failed_run(site, form, log_in):
    parent = form.submit()
    form.add_feed(omit_1="1")
    require = "$form = GFAPI::get_form($id); $form['fields'][0]->isRequired = $on;"
    require += "GFAPI::update_form($form);"
    site.php(require, id=form.id, on=True)
    page = log_in("admin")
    page.goto(form.entry_url(parent))
    card = page.locator("#rondo-card")
    card.get_by_role("button", name="Start from now").click()
    card.get_by_role("button", name="Run now").click()
    wait_for(lambda: form.series(parent).get("issue"))
    page.reload()
    expect(card).to_contain_text("field 1 (Name): This field is required")
    page.shot("issue")

    site.php(require, id=form.id, on=False)
    card.get_by_role("button", name="Retry").click()
    form.series(parent, successes=1)
    card.get_by_role("button", name="Cancel").click()
    expect(card.locator(".rondo-status")).to_have_text("Canceled")
    site.rondo.stop()
    page.reload()
    expect(card).to_contain_text("Rondo cannot be reached")


def test_the_same_request_twice_at_once_makes_one_child(site, form):
    parent = form.start()
    site.php("update_option('probe', ['hook' => 'gform_pre_submission', 'dies' => false]);")
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: form.post_child(parent, "twice"), range(4)))
    [_, child] = form.entries()
    assert answers == [(200, {"rondo_stage": "finished", "entry_id": child["id"]})] * 4
    assert len(form.mail()) == 1

    site.php("GFAPI::delete_entry($id);", id=child["id"])
    assert form.post_child(parent, "twice") == answers[0]
    assert form.post_child(parent, "stranger", key=None)[0] == 401
    assert len(form.entries()) == 1


def test_a_request_that_a_look_up_overtook_makes_no_child(form):
    parent = form.start()
    found = form.call(f"entries?rondo_occurrence=late&rondo_parent={parent}&rondo_time=2000")
    assert found[1]["rondo_stage"] == "none"
    assert form.post_child(parent, "late", sent_ms=1000)[0] == 500
    assert len(form.entries()) == 1
    assert form.post_child(parent, "late", sent_ms=2000)[0] == 200


@pytest.mark.parametrize(
    ("hook", "mails", "reason"),
    [
        ("gform_pre_submission", 1, ""),
        ("gform_save_field_value", 1, ""),  # the entry has a row, and no values
        ("gform_entry_is_spam", 1, ""),  # it has its values
        ("gform_entry_post_save", 0, "feeds_unsure"),
        ("gform_after_submission", 1, "feeds_unsure"),
        ("rest_pre_echo_response", 1, ""),
    ],
)
def test_php_dying_at_any_stage_leaves_one_whole_child(site, form, hook, mails, reason):
    parent = form.start()
    site.php("update_option('probe', ['hook' => $hook, 'dies' => true]);", hook=hook)
    site.stack.cli("series", "run", form.name(parent), status=None)
    form.series(parent, successes=1)
    assert site.php("return get_option('probe');") is False
    [first, child] = form.entries()
    assert (child["1"], child["created_by"], child["is_auto_submission"]) == (first["1"], "2", "1")
    assert (first["total_resubmissions"], len(form.mail())) == ("1", mails)
    attempt = site.stack.json("series", "history", form.name(parent))[-1]["attempt"]
    assert (attempt["child_entry"], attempt["reason"]) == (child["id"], reason)


def test_submissions_while_rondo_is_away_arrive_without_another_visitor(site, form):
    form.add_feed()
    site.rondo.stop()
    parents = [form.submit() for _ in range(3)]
    site.php("GFAPI::delete_entry($id);", id=parents[0])
    assert "Rondo cannot be reached" in wait_for(site.notices)
    assert len(site.outbox()) == 3

    site.rondo = site.stack.run()
    wait_for(lambda: site.stack.cli("status", status=None).status == 0)
    site.sweep()
    for parent in parents[1:]:
        form.series(parent, status="active")
    assert len(site.stack.json("series", "list", "--site", "acme", "--form", form.id)) == 2
    wait_for(lambda: site.notices() == "")


def test_edits_deletions_and_feed_changes_reach_rondo(site, form):
    parent = form.start()
    code = "$entry = GFAPI::get_entry($id); $entry[1] = 'Edited'; GFAPI::update_entry($entry);"
    site.php(code, id=parent)
    wait_for(
        lambda: "Edited" in site.stack.cli("series", "show", form.name(parent), "--values").stdout
    )
    site.php("Rondo\\Addon::get_instance()->update_feed_active($id, false);", id=form.feed)
    form.series(parent, status="paused", cause="feed_off")

    copy = site.php(
        "Rondo\\Addon::get_instance()->init_admin(); return GFAPI::duplicate_form($id);", id=form.id
    )
    listed = ("feed", "list", "--site", "acme", "--form", copy)
    assert [feed["active"] for feed in wait_for(lambda: site.stack.json(*listed))] == [False]
    site.php("GFAPI::delete_form($id);", id=copy)
    wait_for(lambda: not site.stack.json(*listed))
    site.php("GFAPI::delete_entry($id);", id=parent)
    form.series(parent, status="canceled", cause="entry_deleted")
    wait_for(lambda: site.outbox() == [])


def test_a_feed_that_was_deleted_without_a_hook_makes_no_child(site, form):
    parent = form.start()
    site.php("GFAPI::delete_feed($id);", id=form.feed)
    site.stack.cli("series", "run", form.name(parent), "--wait", "1s", status=None)
    form.series(parent, status="canceled", cause="feed_deleted")
    assert len(form.entries()) == 1


def test_a_trashed_form_makes_its_series_wait(site, form):
    parent = form.start()
    site.php("GFFormsModel::trash_form($id);", id=form.id)
    site.stack.cli("series", "run", form.name(parent), "--wait", "1s", status=None)
    wait_for(lambda: "in the trash" in form.series(parent)["waiting"]["text"])
    site.php("GFFormsModel::restore_form($id);", id=form.id)
    form.series(parent, successes=1)


def test_a_staging_copy_accepts_no_child(site, form):
    parent = form.start()
    site.php("update_option('home', 'https://localhost');")
    try:
        assert form.post_child(parent, "copy")[1]["code"] == "rondo_moved"
    finally:
        site.php("update_option('home', $url);", url=site.host.url)
    assert len(form.entries()) == 1


@pytest.mark.parametrize("plugin", [True, False])
def test_children_stay_children_after_the_eraser(site, form, plugin):
    parent = form.start(label="{Name:1}")
    if not plugin:
        site.php("deactivate_plugins('rondo/rondo.php');")
    try:
        site.stack.cli("series", "run", form.name(parent))
        site.php(
            """
            add_filter('wp_privacy_personal_data_erasers', 'GFForms::register_data_eraser');
            $erase = apply_filters('wp_privacy_personal_data_erasers', [])['gravityforms'];
            foreach (['ada@example.com', 'admin@example.com'] as $email) {
                for ($page = 1; !$erase['callback']($email, $page)['done']; $page++);
            }
            """
        )
        assert [entry["user_agent"] for entry in form.entries()] == ["", ""]
        for options in (["--form", form.id], ["--form", form.id, "--new"]):
            [summary] = site.stack.json("import", "--site", "acme", *options)
            assert (summary["entries"], summary["children"], summary["started"]) == (2, 1, 0)
        warned = (
            f"form {form.id}: a notif"
            in site.stack.cli("check", "--site", "acme", status=None).stdout
        )
        assert warned != plugin
    finally:
        site.php("activate_plugin('rondo/rondo.php');")
    if plugin:
        assert "Ada" not in json.dumps(form.entries())
        show = ("series", "show", form.name(parent), "--values")
        wait_for(lambda: "[deleted]" in site.stack.cli(*show).stdout)


def test_without_the_plugin_a_child_without_values_is_a_failure(site, form):
    parent = form.start()
    site.php(
        """
        deactivate_plugins('rondo/rondo.php');
        update_option('probe', ['hook' => 'gform_save_field_value', 'dies' => true]);
        """
    )
    try:
        site.stack.cli("series", "run", form.name(parent), status=None)
        assert wait_for(lambda: form.series(parent).get("issue"))["reason"] == "incomplete"
    finally:
        site.php("activate_plugin('rondo/rondo.php');")


def test_uninstalling_offers_to_remove_the_series_and_their_values(site, form, log_in):
    parent = form.start()
    page = log_in("admin")
    page.goto("/wp-admin/admin.php?page=gf_settings&subview=rondo")
    page.check('[name="rondo_remove"]')
    page.shot("uninstall")
    page.click('[name="uninstall"]')
    try:
        expect(page.get_by_text("successfully uninstalled")).to_be_visible()
        wait_for(lambda: form.series(parent, status="canceled")["parent"]["deleted"])
        assert site.stack.json("feed", "list", "--site", "acme") == []
        left = "SELECT option_name FROM wp_options WHERE option_name LIKE 'rondo%'"
        assert site.php("return $wpdb->get_col($sql);", sql=left) == []
        assert site.php("return $wpdb->get_col('SHOW TABLES LIKE \"%rondo%\"');") == []
    finally:
        site.php("activate_plugin('rondo/rondo.php');")
