#include "scheduler/store/notices.h"

#include "proto/codec.h"
#include "scheduler/series/health.h"

#include <inttypes.h>

static NoticeCount *find_count(const Notices *notices, NoticeKind kind)
{
    for (size_t i = 0; i < notices->n_counts; i++)
        if (notices->counts[i]->kind == kind)
            return notices->counts[i];
    return NULL;
}

static uint64_t count_of(const Notices *notices, NoticeKind kind)
{
    const NoticeCount *found = find_count(notices, kind);
    return found ? found->count : 0;
}

static void add_count(Arena *arena, Notices *notices, NoticeKind kind, uint64_t count)
{
    NoticeCount *sum = find_count(notices, kind);
    if (!sum) {
        sum = ARENA_NEW(arena, NoticeCount, NOTICE_COUNT__INIT);
        sum->kind = kind;
        ARENA_APPEND(arena, notices, counts, sum);
    }
    sum->count += count;
}

static bool has_room(const Notices *notices, NoticeKind kind)
{
    size_t listed = 0;
    for (size_t i = 0; i < notices->n_notices; i++)
        listed += notices->notices[i]->kind == kind;
    return kind == NOTICE_KIND_RUN_COMING || listed < NOTICES_LISTED;
}

bool notices_merge(Arena *arena, Notices *earlier, const Notices *later)
{
    if (count_of(earlier, NOTICE_KIND_RUN_COMING) + count_of(later, NOTICE_KIND_RUN_COMING) >
        REMINDERS_PER_RECORD)
        return false;
    for (size_t i = 0; i < later->n_counts; i++)
        add_count(arena, earlier, later->counts[i]->kind, later->counts[i]->count);
    Notice **list = ARENA_ARRAY(arena, Notice *, earlier->n_notices + later->n_notices);
    for (size_t i = 0; i < earlier->n_notices; i++)
        list[i] = earlier->notices[i];
    earlier->notices = list;
    for (size_t i = 0; i < later->n_notices; i++)
        if (has_room(earlier, later->notices[i]->kind))
            list[earlier->n_notices++] = later->notices[i];
    return true;
}

int64_t notices_time_ms(const char *id)
{
    return g_ascii_strtoll(id, NULL, 10);
}

/* The transaction's own record for that recipient. */
static Notices *own_record(Txn *txn, const char *recipient)
{
    static _Thread_local guint32 thread;
    thread = thread ?: g_random_int();
    char id[32];
    g_snprintf(id, sizeof id, "%013" PRId64 "-%08x", txn_now_ms(txn), thread);
    struct row *row = txn_row(txn, KIND_NOTICES, recipient, id);
    txn_assume(txn, row, NULL, 0);
    if (!txn_get(txn, row)) {
        Notices *notices = ARENA_NEW(txn_arena(txn), Notices, NOTICES__INIT);
        notices->due_ms = txn_now_ms(txn) + txn_store(txn)->settings->notify_interval_ms;
        txn_put(txn, row, notices);
    }
    return txn_get(txn, row);
}

/* `site` is NULL if there is no such site. */
static void add(Txn *txn, const Site *site, const Notice *notice)
{
    bool has_url = site && site->notify;
    if (!notice->kind || (!has_url && !txn_store(txn)->settings->notify))
        return;
    Arena *arena = txn_arena(txn);
    Notices *notices = own_record(txn, has_url ? notice->site : "");
    add_count(arena, notices, notice->kind, 1);
    if (has_room(notices, notice->kind))
        ARENA_APPEND(arena, notices, notices, codec_copy(arena, notice));
}

static NoticeKind kind_of_change(const Change *change)
{
    if (change->cause == CAUSE_REMINDER)
        return NOTICE_KIND_RUN_COMING;
    /* An action is no news to the person who asked for it. */
    if (change->cause == CAUSE_ACTION)
        return NOTICE_KIND_UNSPECIFIED;
    if (change->status == STATUS_STOPPED)
        return NOTICE_KIND_SERIES_STOPPED;
    return change->status == STATUS_COMPLETED ? NOTICE_KIND_SERIES_COMPLETED
                                              : NOTICE_KIND_UNSPECIFIED;
}

void notices_of_entry(Txn *txn, const Site *site, const HistoryEntry *entry)
{
    Notice notice = NOTICE__INIT;
    if (entry->entry_case == HISTORY_ENTRY__ENTRY_ATTEMPT) {
        const Attempt *attempt = entry->attempt;
        if (attempt->outcome != OUTCOME_FAILURE)
            return;
        notice.kind = NOTICE_KIND_RUN_FAILED;
        notice.site = attempt->site;
        notice.series = attempt->series;
        notice.occurrence = attempt->occurrence;
        notice.target = attempt->target_ms;
        notice.reason = attempt->reason;
        notice.next_retry = attempt->next_retry_ms;
    } else {
        const Change *change = entry->change;
        notice.kind = kind_of_change(change);
        notice.site = change->site;
        notice.series = change->series;
        notice.target = change->target;
        if (notice.kind && change->cause != CAUSE_REMINDER)
            notice.reason = (char *)codec_enum_word(&cause__descriptor, (int)change->cause);
    }
    notice.time = txn_now_ms(txn);
    add(txn, site, &notice);
}

void notices_of_rejection(Txn *txn, const Rejection *rejection)
{
    bool is_here = *rejection->site && shard_of(rejection->site) == txn_shard(txn);
    Notice notice = NOTICE__INIT;
    notice.kind = NOTICE_KIND_EVENT_REJECTED;
    notice.time = txn_now_ms(txn);
    notice.site = rejection->site;
    notice.reason = rejection->code;
    notice.event = rejection->event;
    add(txn, is_here ? txn_get(txn, txn_row(txn, KIND_SITE, rejection->site)) : NULL, &notice);
}

void notices_of_health(Txn *txn, const char *name, const Site *site, bool was_down)
{
    /* A site without health was released by the operator, and has not answered. */
    if (!site->health || site_is_down(site) == was_down)
        return;
    Notice notice = NOTICE__INIT;
    notice.kind = was_down ? NOTICE_KIND_SITE_BACK : NOTICE_KIND_SITE_DOWN;
    notice.time = txn_now_ms(txn);
    notice.site = (char *)name;
    notice.reason = was_down ? "" : site->health->reason;
    add(txn, site, &notice);
}
