#include "scheduler/apply/events.h"

#include "proto/codec.h"
#include "proto/instant.h"
#include "proto/validate.h"
#include "runtime/kafka.h"
#include "scheduler/apply/actions.h"
#include "scheduler/apply/entries.h"
#include "scheduler/apply/marks.h"
#include "scheduler/apply/quota.h"
#include "scheduler/series/feed.h"
#include "scheduler/series/form.h"
#include "scheduler/store/context.h"
#include "scheduler/store/job_queue.h"

#include <string.h>

enum { KEY_MAX_BYTES = 1024, CAUSE_MAX_CHARACTERS = 1000 };

const char *event_entry(const Event *event)
{
    switch (event->body_case) {
    case EVENT__BODY_ENTRY_SUBMITTED:
        return event->entry_submitted->entry;
    case EVENT__BODY_ENTRY_UPDATED:
        return event->entry_updated->entry;
    case EVENT__BODY_ENTRY_DELETED:
        return event->entry_deleted->entry;
    default:
        return NULL;
    }
}

static struct row *verdict_row(Txn *txn, const Event *event)
{
    return txn_row(txn, KIND_VERDICT, event->site, event->id);
}

static struct name action_name(Txn *txn, const Event *event, size_t index)
{
    return name_of(txn_arena(txn), event->site, event->form, event->action->feed,
                   event->action->entries[index]);
}

size_t event_want_form(Txn *txn, const Event *event)
{
    size_t bytes = txn_largest(txn, event->site).feeds;
    if (event->form[0])
        txn_row(txn, KIND_FORM, event->site, event->form);
    return bytes;
}

static void want_names(Txn *txn, const Event *event, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        struct name name = action_name(txn, event, i);
        action_want(txn, event, &name);
    }
}

/* Whether an action may be too much for one commit. */
static bool is_bulk(Txn *txn, const Event *event)
{
    return event->action->filter ||
           event->action->n_entries * series_weight(txn, event->site, event->form) >
               ACTION_MAX_ENTRIES;
}

size_t event_want_rest(Txn *txn, const Event *event)
{
    struct name entry = entry_name(event->site, event->form, event_entry(event));
    size_t entries = entry.entry != NULL;
    if (entry.entry)
        entry_want(txn, &entry);
    else
        verdict_row(txn, event);
    if (event->body_case == EVENT__BODY_ENTRY_SUBMITTED && event->time &&
        marks_cover(txn, event->time))
        marks_row(txn, &entry);
    if (event->body_case == EVENT__BODY_ACTION && !is_bulk(txn, event)) {
        entries = event->action->n_entries;
        want_names(txn, event, 0, entries);
    }
    return entries ? entries * series_bytes(txn, event->site, event->form) : 0;
}

static char *id_if_valid(char *id)
{
    return validate_id("id", id, NULL) ? id : "";
}

/* A cause may quote a feed's settings, and must still fit in a Kafka record beside the event. */
static char *shorten(Txn *txn, const char *cause)
{
    const char *end = cause;
    for (int i = 0; i < CAUSE_MAX_CHARACTERS && *end; i++)
        end = g_utf8_find_next_char(end, NULL);
    return arena_printf(txn_arena(txn), "%.*s%s", (int)(end - cause), cause, *end ? "..." : "");
}

static void report(Txn *txn, const struct arrival *arrival, const char *code, const char *cause)
{
    g_autofree char *topic = kafka_topic_name(txn_store(txn)->settings, TOPIC_EVENTS);
    Rejection rejection = REJECTION__INIT;
    rejection.time = txn_now_ms(txn);
    rejection.code = (char *)code;
    rejection.cause = shorten(txn, cause);
    rejection.topic = topic;
    rejection.partition = arrival->partition;
    rejection.offset = arrival->offset;
    if (arrival->event) {
        rejection.event = id_if_valid(arrival->event->id);
        rejection.site = id_if_valid(arrival->event->site);
        rejection.form = id_if_valid(arrival->event->form);
        const Action *action =
            arrival->event->body_case == EVENT__BODY_ACTION ? arrival->event->action : NULL;
        const char *entry =
            action && action->n_entries == 1 ? action->entries[0] : event_entry(arrival->event);
        rejection.entry = id_if_valid((char *)(entry ?: ""));
    }
    rejection.payload = arrival->payload;
    rejection.payload.len = MIN(rejection.payload.len, EVENT_MAX_BYTES);
    ProtobufCBinaryData key = {MIN(arrival->key.len, KEY_MAX_BYTES), arrival->key.data};
    if (arrival->is_stored) {
        char *text = arena_join(txn_arena(txn), rejection.site, "/", rejection.form);
        key = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
        rejection.payload = codec_encode(txn_arena(txn), arrival->event);
    }
    txn_reject(txn, key, &rejection);
}

static Verdict *verdict_begin(Txn *txn, const Event *event)
{
    Verdict *verdict = ARENA_NEW(txn_arena(txn), Verdict, VERDICT__INIT);
    verdict->time = txn_now_ms(txn);
    verdict->open_parts = event->body_case == EVENT__BODY_ACTION;
    txn_put(txn, verdict_row(txn, event), verdict);
    return verdict;
}

void event_reject(Txn *txn, const struct arrival *arrival, const char *code, const char *cause)
{
    Event *event = arrival->event;
    report(txn, arrival, code, cause);
    if (!event || event_entry(event) || !id_if_valid(event->site)[0] ||
        !id_if_valid(event->id)[0] || shard_of(event->site) != txn_shard(txn))
        return;
    Verdict *verdict = verdict_begin(txn, event);
    verdict->finished = true;
    verdict->open_parts = 0;
    verdict->refusal = shorten(txn, cause);
}

bool event_finish(Txn *txn, const struct arrival *arrival, Verdict *verdict)
{
    if (verdict->open_parts && --verdict->open_parts)
        return true;
    verdict->finished = true;
    for (size_t i = 0; i < verdict->n_effects; i++) {
        const Effect *first = verdict->effects[i];
        if (!first->refusal[0])
            continue;
        g_autofree char *cause =
            verdict->refused == 1
                ? g_strdup_printf("%s: %s", first->series, first->refusal)
                : g_strdup_printf("%u series were refused, among them %s: %s", verdict->refused,
                                  first->series, first->refusal);
        report(txn, arrival, first->past_quota ? "quota" : "refused", cause);
        return false;
    }
    return true;
}

/* A record's time is its producer's. But Kafka took it after the watermark, or it had been applied.
 */
static int64_t accepted_ms(Txn *txn, const struct arrival *arrival)
{
    return MAX(arrival->published_ms, MIN(txn_early_count(txn)->watermark_ms, txn_now_ms(txn)));
}

/* Whether an edit or an action comes before its entry, or a start before its feed. */
static bool is_early(Txn *txn, const Event *event, const struct name *name)
{
    const Form *form = txn_get(txn, txn_row(txn, KIND_FORM, name->site, name->form));
    if (form && form->deleted_ms)
        return false;
    if (event->body_case != EVENT__BODY_ACTION) {
        const Parent *parent = txn_get(txn, parent_row(txn, name));
        return !parent || !parent->submitted_ms;
    }
    if (event->action->kind == ACTION_KIND_START)
        return !form_feed(form, name->feed);
    return !txn_size(txn, series_row(txn, name)) && !txn_get(txn, series_row(txn, name));
}

static bool keep_early(Txn *txn, const struct arrival *arrival, Event *event,
                       const struct name *entry)
{
    EarlyEvent *early = ARENA_NEW(txn_arena(txn), EarlyEvent, EARLY_EVENT__INIT);
    early->event = event;
    early->partition = arrival->partition;
    early->offset = arrival->offset;
    early->published_ms = arrival->published_ms;
    early->until_ms = accepted_ms(txn, arrival) + EARLY_WAIT_MS;
    return entry_add_early(txn, entry, early);
}

/* Has the part of an action that is about one of its names wait, if it must and can. */
static bool keep_early_action(Txn *txn, const struct arrival *arrival, size_t index,
                              const struct name *name)
{
    bool starts = arrival->event->action->kind == ACTION_KIND_START;
    if (!is_early(txn, arrival->event, name) || !(starts || entry_may_yet_come(txn, name)))
        return false;
    Event *part = ARENA_COPY(txn_arena(txn), arrival->event);
    part->action = ARENA_COPY(txn_arena(txn), part->action);
    part->action->entries += index;
    part->action->n_entries = 1;
    return keep_early(txn, arrival, part, name);
}

void event_act_on_names(Txn *txn, const struct arrival *arrival, size_t first, size_t end,
                        Verdict *verdict)
{
    const Event *event = arrival->event;
    want_names(txn, event, first, end);
    for (size_t i = first; i < end; i++) {
        struct name name = action_name(txn, event, i);
        if (is_early(txn, event, &name))
            parent_row(txn, &name);
    }
    for (size_t i = first; i < end; i++) {
        struct name name = action_name(txn, event, i);
        if (keep_early_action(txn, arrival, i, &name)) {
            verdict->open_parts++;
            continue;
        }
        /* A cancel that was sent before the start is not meant for the new series. */
        if (event->action->kind == ACTION_KIND_START)
            event_apply_early(txn, &name, INT64_MAX);
        verdict_add(txn_arena(txn), verdict, action_do(txn, event, &name));
    }
}

static void apply_one_early(Txn *txn, const EarlyEvent *early, const struct name *name)
{
    g_autoptr(GError) error = NULL;
    const Event *event = early->event;
    struct arrival arrival = {early->event, early->partition, early->offset, early->published_ms,
                              .is_stored = true};
    if (event->body_case == EVENT__BODY_ENTRY_SUBMITTED) {
        entry_submit(txn, event, early->published_ms, true, &error);
    } else if (event->body_case == EVENT__BODY_ENTRY_UPDATED) {
        entry_edit(txn, name, VALUES_OF(event->entry_updated), event->time, &error);
    } else {
        Verdict *verdict = txn_get(txn, verdict_row(txn, event)) ?: verdict_begin(txn, event);
        verdict_add(txn_arena(txn), verdict, action_do(txn, event, name));
        txn_put(txn, verdict_row(txn, event), verdict);
        event_finish(txn, &arrival, verdict);
    }
    if (error)
        event_reject(txn, &arrival, error_word(error), error->message);
}

void event_apply_early(Txn *txn, const struct name *entry, int64_t through_ms)
{
    const Parent *parent = txn_get(txn, parent_row(txn, entry));
    if (!parent || !parent->n_early)
        return;
    EarlyEvent **all = parent->early;
    size_t count = parent->n_early, kept_count = 0;
    EarlyEvent **kept = ARENA_ARRAY(txn_arena(txn), EarlyEvent *, count);
    bool entry_waits = false;
    /* The submission comes first, and while it waits so do the events that need it. */
    for (int submissions = 1; submissions >= 0; submissions--)
        for (size_t i = 0; i < count; i++) {
            const Event *event = all[i]->event;
            if (!event || (event->body_case == EVENT__BODY_ENTRY_SUBMITTED) != submissions)
                continue;
            struct name name =
                event->body_case == EVENT__BODY_ACTION ? action_name(txn, event, 0) : *entry;
            bool waits = (entry_waits || all[i]->until_ms > through_ms) &&
                         (submissions || is_early(txn, event, &name));
            entry_waits |= waits && submissions;
            if (waits)
                kept[kept_count++] = all[i];
            else
                apply_one_early(txn, all[i], &name);
        }
    entry_set_early(txn, entry, kept, kept_count);
}

static bool fail_no_room(GError **error, const char *what)
{
    return fail(error, ERROR_NOT_FOUND, "%s, and there is no room for the event to wait for it",
                what);
}

static bool submit_entry(Txn *txn, const struct arrival *arrival, const struct name *entry,
                         GError **error)
{
    Event *event = arrival->event;
    const Form *form = txn_get(txn, txn_row(txn, KIND_FORM, event->site, event->form));
    bool lacks_feed = !form_has_active_feed(form);
    bool waits = (lacks_feed || arrival->is_stray) && !(form && form->deleted_ms) &&
                 !event->entry_submitted->occurrence[0] && entry_may_yet_come(txn, entry);
    bool ok = entry_submit(txn, event, arrival->published_ms, false, error);
    if (ok && waits && !keep_early(txn, arrival, event, entry) && lacks_feed)
        ok = fail_no_room(error, "the form has no feed that is on");
    event_apply_early(txn, entry, 0);
    return ok;
}

static bool update_entry(Txn *txn, const struct arrival *arrival, const struct name *entry,
                         GError **error)
{
    if (!is_early(txn, arrival->event, entry) || !entry_may_yet_come(txn, entry))
        return entry_edit(txn, entry, VALUES_OF(arrival->event->entry_updated),
                          arrival->event->time, error);
    return keep_early(txn, arrival, arrival->event, entry) ||
           fail_no_room(error, "the entry has no series");
}

static struct times times_of(Txn *txn, const Event *event)
{
    return (struct times){event->time, txn_now_ms(txn)};
}

static void put_form(Txn *txn, const Event *event, Form *form, const char *feed, bool fan_out)
{
    txn_put(txn, txn_row(txn, KIND_FORM, event->site, event->form), form);
    if (fan_out)
        job_add(txn, JOB_KIND_FOLLOW, event->site, event->form, feed);
}

static bool fail_superseded(GError **error)
{
    return fail(error, ERROR_SUPERSEDED, "the change is superseded by one with a later time");
}

/* Lists and checks read all of a site's forms at once. */
static bool site_has_room(Txn *txn, const char *site, const Form *form, const Feed *feed,
                          GError **error)
{
    enum { FEEDS_MAX_BYTES = 16 * 1024 * 1024 };
    const SavedFeed *replaced = form_feed(form, feed->feed);
    int64_t added = (int64_t)feed__get_packed_size(feed) -
                    (replaced ? (int64_t)feed__get_packed_size(replaced->feed) : 0);
    if (added > 0 && txn_usage(txn, site).form_bytes + added > FEEDS_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "a site's feeds take at most 16 MiB together");
    return quota_allows_bytes(txn, site, added, error);
}

static bool save_feed(Txn *txn, const Event *event, GError **error)
{
    const Feed *feed = event->feed_saved;
    const Site *site = site_read(txn, event->site);
    if (!feed_validate(feed, site, error))
        return false;
    const struct calendar *calendar = calendar_new(txn_arena(txn), feed->schedule, site, error);
    if (!calendar || !calendar_can_run_after(calendar, txn_now_ms(txn), error) ||
        !quota_allows_feed(txn, event->site, calendar, error))
        return false;
    Form *form = form_establish(txn, event->site, event->form);
    if (form->deleted_ms)
        return fail(error, ERROR_REFUSED, "form %s was deleted", event->form);
    if (!form_has_room(form, feed, error) || !site_has_room(txn, event->site, form, feed, error))
        return false;
    put_form(txn, event, form, feed->feed,
             form_save_feed(txn_arena(txn), form, feed, times_of(txn, event)));
    const SavedFeed *saved = form_feed(form, feed->feed);
    return (saved && saved->saved_ms == event->time) || fail_superseded(error);
}

static bool change_feed(Txn *txn, const Event *event, const char *id, GError **error)
{
    Form *form = txn_get(txn, txn_row(txn, KIND_FORM, event->site, event->form));
    SavedFeed *saved = form_feed(form, id);
    if (!saved)
        return fail(error, ERROR_NOT_FOUND, "form %s has no feed %s", event->form, id);
    /* Only switching on is refused, which is enough to end a flood of switches. */
    bool switches_on =
        event->body_case == EVENT__BODY_FEED_SWITCHED && event->feed_switched->active;
    if (switches_on && !saved->active && !quota_allows_job(txn, event->site, false, error))
        return false;
    struct times times = times_of(txn, event);
    bool switches = event->body_case == EVENT__BODY_FEED_SWITCHED;
    put_form(txn, event, form, id,
             switches ? form_switch_feed(saved, event->feed_switched->active, times)
                      : form_delete_feed(txn_arena(txn), saved, times));
    return (switches ? saved->active == event->feed_switched->active : saved->deleted_ms != 0) ||
           fail_superseded(error);
}

static void delete_form(Txn *txn, const Event *event)
{
    Form *form = form_establish(txn, event->site, event->form);
    if (form->deleted_ms)
        return;
    form_delete(txn_arena(txn), form, times_of(txn, event));
    put_form(txn, event, form, "", true);
}

static bool apply_change(Txn *txn, const struct arrival *arrival, GError **error)
{
    const Event *event = arrival->event;
    struct name entry = entry_name(event->site, event->form, event_entry(event));
    switch (event->body_case) {
    case EVENT__BODY_FEED_SAVED:
        return save_feed(txn, event, error);
    case EVENT__BODY_FEED_SWITCHED:
        return change_feed(txn, event, event->feed_switched->feed, error);
    case EVENT__BODY_FEED_DELETED:
        return change_feed(txn, event, event->feed_deleted->feed, error);
    case EVENT__BODY_FORM_DELETED:
        delete_form(txn, event);
        return true;
    case EVENT__BODY_ENTRY_SUBMITTED:
        return submit_entry(txn, arrival, &entry, error);
    case EVENT__BODY_ENTRY_UPDATED:
        return update_entry(txn, arrival, &entry, error);
    case EVENT__BODY_ENTRY_DELETED:
        entry_delete(txn, &entry);
        return true;
    default:
        return fail(error, ERROR_INVALID, "the event has no body");
    }
}

static void hand_to_job(Txn *txn, const struct arrival *arrival)
{
    /* By the time of publication, so that a filter which has overtaken an action follows it. */
    int64_t published_ms = accepted_ms(txn, arrival);
    struct job_order order = {MAX(published_ms, MIN(arrival->not_before_ms, txn_now_ms(txn))),
                              arrival->offset};
    Job *job = job_add_for_event(txn, arrival->event, order);
    job->partition = arrival->partition;
    job->offset = arrival->offset;
    job->published_ms = published_ms;
    if (job->visits[0]->place != PLACE_NAMES)
        txn_tick(txn); /* a filter must not choose the series that later events start */
}

/* A site's actions keep their order. But nothing except a start can undo a cancel, so a cancel need
 * not wait behind the others. */
static bool must_queue(Txn *txn, const Event *event)
{
    struct site_jobs jobs = site_jobs(txn, event->site);
    return event->action->kind == ACTION_KIND_CANCEL ? jobs.starts : jobs.for_events;
}

static bool apply_action(Txn *txn, const struct arrival *arrival)
{
    const Event *event = arrival->event;
    Verdict *verdict = verdict_begin(txn, event);
    if (is_bulk(txn, event) || must_queue(txn, event)) {
        g_autoptr(GError) error = NULL;
        if (quota_allows_job(txn, event->site, event->action->kind == ACTION_KIND_CANCEL, &error))
            hand_to_job(txn, arrival);
        else
            event_reject(txn, arrival, error_word(error), error->message);
        return !error;
    }
    event_act_on_names(txn, arrival, 0, event->action->n_entries, verdict);
    return event_finish(txn, arrival, verdict);
}

static void begin_purge(Txn *txn, const struct arrival *arrival, Site *site)
{
    site->purging = true;
    txn_put(txn, txn_row(txn, KIND_SITE, arrival->event->site), site);
    verdict_begin(txn, arrival->event);
    hand_to_job(txn, arrival);
}

/* An action or a purge is done once for each id. The other events are safe to apply again, so their
 * ids are not compared, and a platform that reuses one loses nothing. */
static bool is_repeat(Txn *txn, const Event *event)
{
    if (!event_entry(event) && g_str_has_prefix(event->id, EVENT_ONCE_PREFIX))
        return txn_get(txn, verdict_row(txn, event));
    if (event->body_case != EVENT__BODY_ACTION && event->body_case != EVENT__BODY_PURGE)
        return false;
    const Verdict *verdict = txn_get(txn, verdict_row(txn, event));
    return verdict && !verdict->refusal[0];
}

/* A damaged record looks absent, and writing a new one would cancel the form's series or drop the
 * site's destination. */
static bool is_damaged(Txn *txn, const Event *event)
{
    return txn_is_damaged(txn, txn_row(txn, KIND_SITE, event->site)) ||
           (event->form[0] &&
            txn_is_damaged(txn, txn_row(txn, KIND_FORM, event->site, event->form)));
}

bool event_apply(Txn *txn, const struct arrival *arrival)
{
    struct arrival timed = *arrival;
    Event *event = timed.event = ARENA_COPY(txn_arena(txn), arrival->event);
    int64_t now_ms = txn_now_ms(txn);
    timed.published_ms = arrival->published_ms > 0 ? MIN(arrival->published_ms, now_ms) : now_ms;
    bool is_save =
        event->body_case == EVENT__BODY_FEED_SAVED || event->body_case == EVENT__BODY_ENTRY_UPDATED;
    bool is_far_ahead = is_save && event->time - now_ms > (int64_t)DAY_S * 1000;
    /* A change with a time ahead would block those that follow it. A submission's is its anchor. */
    if (!event->time ||
        (event->time > timed.published_ms && event->body_case != EVENT__BODY_ENTRY_SUBMITTED))
        event->time = timed.published_ms;

    g_autoptr(GError) error = NULL;
    Site *site = site_read(txn, event->site);
    if (is_repeat(txn, event))
        return true;
    if (site->purging)
        fail(&error, ERROR_REFUSED, "the site is being purged");
    else if (is_far_ahead)
        fail(&error, ERROR_INVALID, "time: it is more than a day ahead; check the sender's clock");
    else if (is_damaged(txn, event))
        fail(&error, ERROR_FAILED,
             "the stored site or form is damaged: run \"rondo restore\", and send the event again");
    else if (event->body_case == EVENT__BODY_ACTION)
        return apply_action(txn, &timed);
    else if (event->body_case == EVENT__BODY_PURGE)
        begin_purge(txn, &timed, site);
    else if (apply_change(txn, &timed, &error) && !event_entry(event))
        verdict_begin(txn, event)->finished = true;
    if (error)
        event_reject(txn, &timed, error_word(error), error->message);
    return !error;
}
