#include "scheduler/series/health.h"

enum { FIRST_PROBE_MS = 1000, LONGEST_PROBE_MS = 60 * 1000 };

/* Errors hold a site when a few series have drawn nothing else for some minutes, or very many in a
 * row. A few bad entries use up their tries well before that. */
enum { FEW_SERIES = 5, MANY_SERIES = 100, ERRING_MS = 2 * 60 * 1000 };

bool site_is_down(const Site *site)
{
    return site->health && site->health->down_ms;
}

bool site_is_erring(const Site *site)
{
    return site_is_down(site) || (site->health && site->health->errors);
}

bool site_is_open(const Site *site, int64_t now_ms)
{
    return !site->held_ms && !site->purging &&
           (!site_is_down(site) || site->health->probe_ms <= now_ms);
}

bool site_answered_well(const struct answer *answer)
{
    return answer->class != ANSWER_SITE_DOWN && answer->class != ANSWER_ERROR;
}

/* A hold that outlasted the grace was an outage for every target that waited that long. */
static void end_downtime(Site *site, int64_t since_ms, int64_t now_ms, int64_t grace_ms)
{
    if (since_ms && now_ms - since_ms > grace_ms)
        site->missed_before_ms = now_ms - grace_ms;
}

static void recover(Site *site, int64_t now_ms, int64_t grace_ms)
{
    end_downtime(site, site->health->down_ms, now_ms, grace_ms);
    *site->health = (Health)HEALTH__INIT;
    site->health->recovered_ms = now_ms;
}

static bool hear_answer(Site *site, int64_t now_ms, bool is_probe, int64_t grace_ms)
{
    Health *health = site->health;
    if (site_is_down(site) && (is_probe || !health->site_wide)) {
        recover(site, now_ms, grace_ms);
        return true;
    }
    if (!health || !health->errors)
        return false;
    health->errors = 0;
    return true;
}

static void hear_down(Health *health, int64_t now_ms, const struct answer *answer, bool is_probe)
{
    if (!health->down_ms)
        health->down_ms = now_ms;
    else if (is_probe)
        health->probes++;
    int64_t wait_ms = MIN((int64_t)FIRST_PROBE_MS << MIN(health->probes, 6), LONGEST_PROBE_MS);
    if (answer->retry_after_ms)
        wait_ms = MAX(answer->retry_after_ms, FIRST_PROBE_MS);
    health->probe_ms = MAX(health->probe_ms, now_ms + wait_ms);
    health->reason = (char *)answer->reason;
    health->detail = (char *)answer->detail;
    health->site_wide |= answer->site_wide;
}

/* A series that has failed before may well have an error of its own, which says nothing of the
 * site. */
static bool is_first_error(const Series *series)
{
    const Occurrence *pending = series->pending;
    return pending && pending->tries == 1 && !pending->attempts && !series->consecutive_failures;
}

static bool hear_error(Health *health, const struct series_context *context,
                       const struct answer *answer)
{
    int64_t now_ms = context->now_ms;
    /* The site has just shown that it works, so these are the series that had it held. */
    if (!is_first_error(context->series) || now_ms - health->recovered_ms < ERRING_MS)
        return false;
    if (!health->errors++)
        health->erring_ms = now_ms;
    if (health->errors >= (now_ms - health->erring_ms < ERRING_MS ? MANY_SERIES : FEW_SERIES))
        hear_down(health, now_ms, answer, false);
    return true;
}

bool site_hear(Site *site, const struct series_context *context, const struct answer *answer,
               bool is_probe, int64_t grace_ms)
{
    if (site_answered_well(answer))
        return hear_answer(site, context->now_ms, is_probe, grace_ms);
    if (!site->health)
        site->health = ARENA_NEW(context->arena, Health, HEALTH__INIT);
    if (answer->class == ANSWER_ERROR && !site_is_down(site))
        return hear_error(site->health, context, answer);
    hear_down(site->health, context->now_ms, answer, is_probe);
    return true;
}

void site_hold(Site *site, int64_t now_ms)
{
    if (!site->held_ms)
        site->held_ms = now_ms;
}

void site_release(Site *site, int64_t now_ms, int64_t grace_ms)
{
    end_downtime(site, site->held_ms, now_ms, grace_ms);
    site->held_ms = 0;
    if (site_is_down(site))
        end_downtime(site, site->health->down_ms, now_ms, grace_ms);
    site->health = NULL;
}

static bool cap(int64_t *time_ms, int64_t latest_ms)
{
    bool is_later = *time_ms > latest_ms;
    *time_ms = MIN(*time_ms, latest_ms);
    return is_later;
}

bool site_correct_times(Site *site, int64_t now_ms, int64_t grace_ms)
{
    bool changed = cap(&site->missed_before_ms, now_ms - grace_ms);
    Health *health = site->health;
    /* A probe lies ahead even if the clock is right, so only a record from the future is changed.
     */
    if (!health || (int64_t)(site->revision / 1000) <= now_ms + FIRST_PROBE_MS)
        return changed;
    int64_t *times_ms[] = {&health->down_ms, &health->probe_ms, &health->recovered_ms,
                           &health->erring_ms};
    for (size_t i = 0; i < G_N_ELEMENTS(times_ms); i++)
        changed |= cap(times_ms[i], now_ms);
    return changed;
}
