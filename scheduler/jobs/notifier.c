/* A recipient gets one request at a time, of its oldest record. That record's due time is also the
 * lease on the request, so any number of processes can share the work. */
#include "scheduler/jobs/notifier.h"

#include "proto/codec.h"
#include "runtime/log.h"
#include "runtime/metrics.h"
#include "runtime/stop.h"
#include "scheduler/series/remind.h"
#include "scheduler/store/context.h"
#include "scheduler/store/notices.h"
#include "scheduler/store/shard.h"
#include "scheduler/store/survey.h"
#include "sinks/notification.h"

enum {
    PASS_MS = 500,
    WAIT_US = 100 * 1000,
    WATERMARK_AGE_MS = 2000,
    DUE_PER_PASS = 50,
    MERGED_AT_ONCE = 500,
    MOST_IN_FLIGHT = 1024,
    REQUEST_MS = 10 * 1000,
    LEASE_MS = 2 * REQUEST_MS,
    LONGEST_BACKOFF_MS = 5 * 60 * 1000,
    /* Of a record that waits behind another. As a rule the one before it calls it up sooner. */
    QUEUED_MS = 60 * 60 * 1000,
    GIVE_UP_DAYS = 3,
};

struct notifier {
    Store *store;
    Http *http;
    unsigned in_flight;
    bool has_more; /* the last pass left some that are due */
};

/* One notification, from its claim to its answer. */
struct sending {
    struct notifier *notifier;
    Arena *arena;
    unsigned shard;
    char *recipient;
    char *due_id; /* the record that came due */

    char *id;         /* the record that is sent, */
    Notices *notices; /* or NULL if none is */
    Site *site;
    Endpoint *endpoint;
    bool is_over; /* delivered, or given up */
};

static struct page list_records(Txn *txn, const char *recipient)
{
    return txn_list(txn, arena_join(txn_arena(txn), kind_word(KIND_NOTICES), "/", recipient));
}

static void set_due(Txn *txn, struct row *row, int64_t due_ms)
{
    Notices *notices = txn_get(txn, row);
    if (!notices)
        return;
    notices->due_ms = due_ms;
    txn_put(txn, row, notices);
}

/* From the newest back, until a record is full or has been tried. A request that is made again
 * must say the same under its id. */
static void merge_newest(Txn *txn, const char *recipient, struct page ids)
{
    for (size_t i = ids.count; i > 1 && ids.count - i < MERGED_AT_ONCE; i--) {
        struct row *earlier = txn_row(txn, KIND_NOTICES, recipient, ids.fields[i - 2]);
        struct row *later = txn_row(txn, KIND_NOTICES, recipient, ids.fields[i - 1]);
        Notices *into = txn_get(txn, earlier);
        const Notices *from = txn_get(txn, later);
        if (!into || !from || into->tries || from->tries ||
            !notices_merge(txn_arena(txn), into, from))
            return;
        txn_put(txn, earlier, into);
        txn_delete(txn, later);
    }
}

static bool claim(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
{
    struct sending *sending = context;
    const char *recipient = sending->recipient;
    int64_t now_ms = txn_now_ms(txn);
    struct row *due = txn_row(txn, KIND_NOTICES, recipient, sending->due_id);
    const Notices *came_due = txn_get(txn, due);
    sending->notices = NULL;
    if (!came_due || came_due->due_ms > now_ms) {
        if (!came_due)
            txn_put(txn, due, NULL); /* which also removes a damaged record, or a stray member */
        return true;
    }
    struct page ids = list_records(txn, recipient);
    if (!ids.count)
        return true;
    merge_newest(txn, recipient, ids);
    struct row *row = txn_row(txn, KIND_NOTICES, recipient, ids.fields[0]);
    Notices *oldest = txn_get(txn, row);
    if (!oldest) {
        txn_delete(txn, row);
        return true;
    }
    if (row != due)
        set_due(txn, due, now_ms + QUEUED_MS);
    if (oldest->tries && oldest->due_ms > now_ms)
        return true;

    oldest->tries++;
    set_due(txn, row, now_ms + LEASE_MS);
    sending->id = arena_strdup(sending->arena, ids.fields[0]);
    sending->notices = codec_copy(sending->arena, oldest);
    if (*recipient)
        sending->site = txn_take(txn, txn_row(txn, KIND_SITE, recipient), sending->arena);
    return true;
}

static bool record_answer(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
{
    const struct sending *sending = context;
    int64_t interval_ms = txn_store(txn)->settings->notify_interval_ms;
    struct row *row = txn_row(txn, KIND_NOTICES, sending->recipient, sending->id);
    if (!sending->is_over) {
        int64_t wait_ms = interval_ms << MIN(sending->notices->tries - 1, 16);
        set_due(txn, row, txn_now_ms(txn) + MIN(wait_ms, LONGEST_BACKOFF_MS));
        return true;
    }
    txn_delete(txn, row);
    struct page ids = list_records(txn, sending->recipient);
    for (size_t i = 0; i < ids.count; i++) {
        if (strcmp(ids.fields[i], sending->id) == 0)
            continue;
        set_due(txn, txn_row(txn, KIND_NOTICES, sending->recipient, ids.fields[i]),
                notices_time_ms(ids.fields[i]) + interval_ms);
        break;
    }
    return true;
}

static void sending_free(struct sending *sending)
{
    g_clear_pointer(&sending->endpoint, endpoint_unref);
    arena_free(sending->arena);
}

/* `failure` is NULL if nothing is left to do. If Redis cannot be told, the lease runs out and the
 * request is made again. */
static void finish(struct sending *sending, const char *failure)
{
    Store *store = sending->notifier->store;
    int64_t age_ms = store_now_ms(store, sending->shard) - notices_time_ms(sending->id);
    const char *whose = *sending->recipient
                            ? arena_join(sending->arena, "site ", sending->recipient)
                            : "the default URL";
    sending->is_over = !failure || age_ms > GIVE_UP_DAYS * INT64_C(86400000);
    if (failure)
        metrics_add(COUNTER_NOTIFICATIONS_FAILED, 1);
    if (failure && sending->is_over)
        log_error("a notification for %s is given up after %d days: %s", whose, GIVE_UP_DAYS,
                  failure);
    else if (failure && sending->notices->tries == 1)
        log_warning("a notification for %s failed, and is tried again: %s", whose, failure);
    txn_run(store, sending->shard, TXN_URGENT, record_answer, sending, NULL);
    sending_free(sending);
}

static void on_response(void *owner, const struct http_response *response)
{
    struct sending *sending = owner;
    bool delivered = response->status / 100 == 2;
    sending->notifier->in_flight--;
    sending->notifier->has_more |= delivered;
    metrics_add(COUNTER_NOTIFICATIONS_DELIVERED, delivered);
    const char *failure = response->status
                              ? arena_printf(sending->arena, "HTTP %d", response->status)
                              : response->why;
    finish(sending, delivered ? NULL : failure);
}

static void send_claimed(struct sending *sending)
{
    struct notifier *notifier = sending->notifier;
    const Site *site = sending->site;
    /* Its URL was removed, or the site purged. */
    if (*sending->recipient && (!site || !site->notify || site->purging)) {
        finish(sending, NULL);
        return;
    }
    g_autoptr(GError) error = NULL;
    sending->endpoint =
        endpoint_open_notify(notifier->store->settings, sending->recipient, site, &error);
    if (!sending->endpoint) {
        finish(sending, error->message);
        return;
    }
    const char *id = arena_printf(sending->arena, "notification-%s-%08x%x", sending->id,
                                  g_str_hash(sending->recipient), sending->shard);
    struct http_request request =
        notification_request(sending->arena, sending->endpoint, id, sending->recipient,
                             sending->notices, store_now_ms(notifier->store, sending->shard));
    request.done = on_response;
    request.owner = sending;
    notifier->in_flight++;
    http_start(notifier->http, &request);
}

static bool notify(struct notifier *notifier, unsigned shard, const char *member, GError **error)
{
    Arena *arena = arena_new();
    size_t length = strcspn(member, "/");
    struct sending *sending = ARENA_NEW(arena, struct sending, {notifier, arena, shard});
    sending->recipient = arena_strndup(arena, member, length);
    sending->due_id = arena_strdup(arena, member + length + (member[length] != '\0'));
    bool claimed = txn_run(notifier->store, shard, TXN_URGENT, claim, sending, error);
    if (claimed && sending->notices)
        send_claimed(sending);
    else
        sending_free(sending);
    return claimed;
}

static bool remind(Txn *txn, void *context, G_GNUC_UNUSED GError **error)
{
    const struct names *due = context;
    struct name *names = ARENA_ARRAY(txn_arena(txn), struct name, due->count);
    size_t count = 0;
    for (size_t i = 0; i < due->count; i++)
        if (name_parse(txn_arena(txn), due->items[i], &names[count], NULL))
            context_want(txn, &names[count++], WITH_FORM);
    for (size_t i = 0; i < count; i++) {
        struct series_context series;
        if (!context_read(txn, &names[i], WITH_FORM, &series, NULL) || !series.series) {
            txn_drop_reminder(txn, names[i].text);
            continue;
        }
        series_follow(&series);
        series_remind(&series);
        if (!series.changed && !series_remind_ms(series.series))
            txn_drop_reminder(txn, names[i].text);
        context_write(txn, &series);
    }
    return true;
}

static size_t ask_due(Store *store, unsigned shard, const char *set, int64_t until_ms, int most)
{
    size_t index = store_command(store, shard, "ZRANGEBYSCORE", set, NULL);
    redis_text(store->redis, "-inf");
    redis_number(store->redis, until_ms);
    redis_text(store->redis, "LIMIT");
    redis_number(store->redis, 0);
    redis_number(store->redis, most);
    return index;
}

struct due {
    struct names notices, reminders;
};

/* Shards that are away or closed have nothing due. The keeper says so in the log. */
static void find_due(Store *store, Arena *arena, struct due due[static SHARD_COUNT])
{
    struct shard shards[SHARD_COUNT] = {0};
    size_t asked[SHARD_COUNT][2];
    shards_read(store, shards, NULL);
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        int64_t now_ms = shards[i].open ? store_now_ms(store, i) : 0;
        asked[i][0] = ask_due(store, i, NOTICES_DUE, now_ms, DUE_PER_PASS);
        /* A cancel that is yet to be applied must keep a reminder back, as it does a run. */
        bool is_current = now_ms - shards[i].watermark_ms < WATERMARK_AGE_MS;
        asked[i][1] =
            ask_due(store, i, REMINDERS_DUE, is_current ? now_ms : 0, REMINDERS_PER_RECORD);
    }
    redis_run(store->redis, NULL);
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        const redisReply *notices = redis_reply(store->redis, asked[i][0], NULL);
        const redisReply *reminders = redis_reply(store->redis, asked[i][1], NULL);
        if (notices && reminders)
            due[i] = (struct due){names_of_reply(arena, notices), names_of_reply(arena, reminders)};
    }
}

static void do_pass(struct notifier *notifier, GError **first)
{
    g_autoptr(Arena) arena = arena_new();
    struct due due[SHARD_COUNT] = {0};
    find_due(notifier->store, arena, due);
    for (unsigned i = 0; i < SHARD_COUNT; i++) {
        GError *error = NULL;
        if (due[i].reminders.count)
            txn_run(notifier->store, i, TXN_PACED, remind, &due[i].reminders, &error);
        for (size_t k = 0; k < due[i].notices.count && !error; k++)
            if (notifier->in_flight < MOST_IN_FLIGHT)
                notify(notifier, i, due[i].notices.items[k], &error);
        notifier->has_more |= !error && notifier->in_flight < MOST_IN_FLIGHT &&
                              (due[i].reminders.count == REMINDERS_PER_RECORD ||
                               due[i].notices.count == DUE_PER_PASS);
        error_keep_first(first, error);
    }
}

bool notifier_run(const struct settings *settings, GError **error)
{
    g_autoptr(Store) store = store_new(settings, error);
    struct notifier notifier = {store, store ? http_new(REQUEST_MS, MOST_IN_FLIGHT, error) : NULL};
    struct trouble trouble = {.subject = "the notifier"};
    if (!notifier.http)
        return false;
    while (!stop_requested()) {
        g_autoptr(GError) cause = NULL;
        notifier.has_more = false;
        do_pass(&notifier, &cause);
        if (cause)
            log_trouble(&trouble, cause);
        else
            log_trouble_over(&trouble);
        int64_t until_us =
            g_get_monotonic_time() + MIN(PASS_MS, settings->notify_interval_ms) * 1000;
        do
            http_wait(notifier.http, notifier.has_more ? 0 : WAIT_US);
        while (!notifier.has_more && !stop_requested() && g_get_monotonic_time() < until_us);
    }
    while (notifier.in_flight)
        http_wait(notifier.http, WAIT_US);
    http_free(notifier.http);
    return true;
}
