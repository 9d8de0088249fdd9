"""The parts of the plugin that need no Gravity Forms, on a real WordPress and a real Rondo."""

import socket
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from harness.paths import ROOT

# A form as Gravity Forms has it, with a name in two parts.
FORM = """
    $name = new class {
        public $id = 1;
        public function get_entry_inputs() { return [['id' => '1.3'], ['id' => '1.6']]; }
    };
    $form = ['id' => 7, 'title' => 'Rent {2027}', 'fields' => [$name]];
"""


@pytest.fixture(autouse=True)
def empty_outbox(site):
    site.php("$wpdb->query('DELETE FROM wp_rondo_outbox'); Rondo\\Feeds::uninstall();")


def feed(number, active=True, **settings):
    meta = {"feedName": "Rent", "every": "1", "unit": "month", "at": ""} | settings
    return {"id": number, "form_id": 7, "is_active": active, "meta": meta}


def sync(site, *feeds):
    code = "Rondo\\Feeds::sync(fn() => array_map(fn($feed) => $feed + ['form' => $form], $feeds));"
    site.php(FORM + code, feeds=feeds)


def submit(site, entry, **more):
    entry = {"id": entry, "form_id": 7, "date_created": "now", "1.3": "Ada"} | more
    code = """
        $entry['date_created'] = str_replace('now', gmdate('Y-m-d H:i:s'), $entry['date_created']);
        Rondo\\Outbox::add('POST', 'sites/{site}/gravity-forms', $entry, $entry['id']);
    """
    site.php(code, entry=entry)


def saved(site, number):
    def show():
        result = site.stack.cli("feed", "show", f"acme/7/wp-{number}", "--json", status=None)
        return result.status == 0 and result.json()[0]

    return wait_for(show)


def test_only_a_sites_own_writing_token_and_a_safe_url_connect(site):
    def token(*options):
        return site.stack.cli("token", "create", *options).stdout.strip()

    url = site.rondo.url
    assert "this site alone" in site.connect(url, token())
    assert "not read-only" in site.connect(url, token("--site", "acme", "--read-only"))
    assert "Rondo says" in site.connect(url, "wrong")
    assert "one word" in site.connect(url, "two\nlines")
    assert "https://" in site.connect("http://rondo.invalid", site.token)
    # The saved token does not follow a new URL.
    assert "Enter the site's token" in site.connect(site.host.url, "")
    assert site.connect(f" {url}/ ", "") == "acme"


def test_a_feeds_settings_arrive_in_rondos_form(site):
    rule = {"fieldId": "2", "operator": "is", "value": "Yes"}
    logic = {"actionType": "show", "logicType": "any", "rules": [rule]}
    settings = {"at": "09:00", "closed_sat": "1", "closed_sun": "1", "closed_mon": "0"}
    settings |= {"except": "2030-12-24, 2030-12-26..2030-12-31", "missed": "skip"}
    settings |= {"from_interval": "5", "from_at": "", "snapshot": "1"}
    settings |= {"omit_1": "1", "omit_2": "0", "override_3": "0", "override_4": ""}
    settings |= {"label": "{form_title}: {Name:1}, {Plan:2:value} } {date_mdy}#{entry_id}"}
    for kind, on in [("start", "1"), ("run", "0")]:
        name = f"{kind}_condition_conditional_logic"
        settings |= {name: on, f"{name}_object": logic}
    sync(site, feed(1, **settings))

    arrived = saved(site, 1)["feed"]
    schedule = arrived["schedule"]
    assert (schedule["at"], schedule["missed"]) == ("09:00", "skip")
    assert schedule["weekdays"] == ["mon", "tue", "wed", "thu", "fri"]
    assert schedule["except"] == ["2030-12-24", "2030-12-26..2030-12-31"]
    assert (schedule["from_fields"]["interval"], schedule["from_fields"]["at"]) == ("5", "")
    assert (arrived["omit"], arrived["overrides"]) == (["1", "1.3", "1.6"], {"3": "0"})
    assert arrived["start_condition"]["rules"] == [{"field": "2", "operator": "is", "value": "Yes"}]
    assert (arrived["snapshot"], arrived.get("run_condition")) == (True, None)
    label = "Rent {{2027}}: {field:1.3} {field:1.6}, {field:2} }} #{parent_entry}"
    assert arrived["label"] == label
    assert site.stack.json("site", "list")[0]["timezone"] == "Europe/Lisbon"


def test_changes_wait_while_rondo_is_away_and_arrive_in_order(site):
    site.rondo.stop()
    sync(site, feed(2), feed(3))
    submit(site, 101)
    sync(site, feed(2, active=False))
    submit(site, 102)
    assert "7 changes have waited" in wait_for(site.notices)
    assert site.php("ob_start(); Rondo\\Outbox::show_trouble(); return ob_get_clean();") == ""

    site.rondo = site.stack.run()
    wait_for(lambda: site.notices() == "")
    site.stack.series("acme/7/wp-2/101", status="paused", cause="feed_off")
    site.stack.series("acme/7/wp-3/101", status="canceled", cause="feed_deleted")
    assert site.stack.json("series", "list", "--feed", "wp-2", "--parent", "102") == []


def test_a_visitor_does_not_wait_for_a_rondo_that_hangs(site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        code = "Rondo\\Connection::save(['url' => $url] + get_option('rondo_connection'));"
        site.php(code, url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        submit(site, 103)
        # The visitor has their answer, and PHP's request is still open.
        with silent.accept()[0] as request:
            assert b"/v1/sites/acme/gravity-forms" in request.recv(65536)
            assert len(site.outbox()) == 1
            request.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
    # A proxy's 404 is no refusal.
    assert "Something other than Rondo" in wait_for(site.notices)
    assert site.outbox()[0]["refusal"] is None


def test_a_refused_change_is_shown_and_holds_up_no_other(site):
    sync(site, feed(4, override_1="{<b>}"), feed(5))
    saved(site, 5)
    notice = site.notices()
    assert "feeds/7/wp-4 was refused" in notice and "&lt;b&gt;" in notice
    sync(site, feed(4), feed(5))
    saved(site, 4)
    wait_for(lambda: site.notices() == "")


def test_a_feed_whose_form_cannot_be_read_is_left_alone(site):
    sync(site, feed(7))
    sync(site, feed(7) | {"form": False}, feed(8))
    saved(site, 8)
    assert site.stack.json("feed", "show", "acme/7/wp-7")[0]["active"]


def test_a_server_that_cannot_answer_early_leaves_the_sending_to_cron(site):
    sync(site, feed(9))
    wait_for(lambda: site.outbox() == [])
    # PHP's command line has no fastcgi_finish_request, just like Apache's module.
    code = "$_SERVER['HTTPS'] = 'on'; require 'wp-load.php';"
    code += "Rondo\\Outbox::add('POST', 'feeds/{site}/7/wp-9/off');"
    subprocess.run(["php", "-r", code], cwd=site.host.root, check=True)
    wait_for(lambda: not saved(site, 9)["active"])


def test_a_copy_of_the_site_sends_nothing(site):
    sync(site, feed(6))
    saved(site, 6)
    # As a cloning tool does it.
    site.php(
        """
        $wpdb->query("UPDATE wp_options SET option_value = REPLACE(option_value, '$from', '$to')");
        """,
        **{"from": site.host.url, "to": site.host.url.replace("127.0.0.1", "localhost")},
    )
    try:
        submit(site, 104)
        site.php("Rondo\\Outbox::drain();")
        assert "may be a copy" in site.notices()
        assert site.outbox()[-1]["entry_id"] == "104"
        assert "Enter the site's token" in site.connect(site.rondo.url, "")
    finally:
        site.php("update_option('home', $url); update_option('siteurl', $url);", url=site.host.url)
    site.php("Rondo\\Outbox::drain();")
    site.stack.series("acme/7/wp-6/104")


def test_an_occurrence_admits_one_request_at_a_time_and_outlives_a_death(site):
    code = """
        $occurrence = new Rondo\\Occurrence('one');
        $found = $occurrence->stage;
        usleep(100000);
        if ($found === 'none') {
            $occurrence->reach('started', 1);
            posix_kill(getmypid(), 9);
        }
        $occurrence->reach('finished', 1, 2);
        $occurrence->close();
        return $found;
    """

    def request(_):
        try:
            return site.php(code)
        except AssertionError:
            return "died"

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(request, range(4))) == ["died", "finished", "finished", "started"]


def test_the_zip_holds_the_plugin_under_its_name(tmp_path):
    subprocess.run([ROOT / "scripts/package", "wordpress", tmp_path], check=True)
    [archive] = tmp_path.glob("rondo-wordpress-*.zip")
    files = [path.relative_to(ROOT / "wordpress") for path in ROOT.glob("wordpress/**/*.*")]
    packed = [name for name in zipfile.ZipFile(archive).namelist() if not name.endswith("/")]
    assert sorted(packed) == sorted(f"rondo/{path}" for path in files)
