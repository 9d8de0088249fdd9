#include "control/access.h"
#include "proto/validate.h"
#include "runtime/stop.h"
#include "scheduler/recovery/recovery.h"

enum { PUBLISH_TIMEOUT_MS = 10000, RECOVERY_PATIENCE_MS = 30000, RECOVERY_POLL_MS = 100 };

struct control {
    Store *store;
    Publisher *publisher;
};

Control *control_new(const struct settings *settings, GError **error)
{
    Store *store = store_new(settings, error);
    return store ? g_memdup2(&(Control){store}, sizeof(Control)) : NULL;
}

void control_free(Control *control)
{
    g_clear_pointer(&control->publisher, publisher_free);
    store_free(control->store);
    g_free(control);
}

Store *control_store(Control *control)
{
    return control->store;
}

Publisher *control_publisher(Control *control, GError **error)
{
    if (!control->publisher)
        control->publisher = publisher_new(control->store->settings, PUBLISH_TIMEOUT_MS, error);
    return control->publisher;
}

Store *caller_store(const struct caller *caller)
{
    return caller->control->store;
}

const struct settings *caller_settings(const struct caller *caller)
{
    return caller->control->store->settings;
}

char *caller_by(const struct caller *caller, Arena *arena, const char *person)
{
    return arena_join(arena, caller->by ?: "", *person ? ", for " : "", person);
}

bool caller_may_see(const struct caller *caller, const char *site, GError **error)
{
    return validate_id("site", site, error) &&
           (!caller->site || strcmp(caller->site, site) == 0 ||
            fail(error, ERROR_NOT_FOUND, "there is no site %s", site));
}

bool caller_is_operator(const struct caller *caller, const char *what, GError **error)
{
    return !caller->site || fail(error, ERROR_FORBIDDEN, "only the operator may %s", what);
}

const char *caller_scope(const struct caller *caller, const char *site, GError **error)
{
    if (!*site)
        return caller->site ? caller->site : "";
    return caller_may_see(caller, site, error) ? site : NULL;
}

bool caller_sites(const struct caller *caller, const char *scope, Arena *arena, struct names *sites,
                  GError **error)
{
    if (!*scope)
        return caller_require_open(caller, EVERY_SHARD, error) &&
               survey_site_names(caller_store(caller), arena, sites, error);
    *sites = (struct names){ARENA_NEW(arena, char *, {arena_strdup(arena, scope)}), 1};
    return caller_require_open(caller, (int)shard_of(scope), error);
}

bool caller_name(const struct caller *caller, const char *text, struct name *name, GError **error)
{
    return name_parse(caller->arena, text, name, error) &&
           caller_may_see(caller, name->site, error);
}

bool caller_require_open(const struct caller *caller, int shard, GError **error)
{
    struct shard shards[SHARD_COUNT] = {0};
    g_autoptr(GError) cause = NULL;
    shards_read(caller_store(caller), shards, &cause);
    for (int i = 0; i < SHARD_COUNT; i++) {
        if ((shard != EVERY_SHARD && shard != i) || shards[i].open)
            continue;
        if (shards[i].reachable || !cause)
            return fail(error, ERROR_REBUILDING,
                        "Redis is new or has restarted, and is not yet checked against Kafka; "
                        "`rondo run` does that by itself, and `rondo restore` on demand");
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    return true;
}

void *caller_miss(const struct caller *caller, unsigned shard, const char *what, const char *name,
                  GError **error)
{
    if (caller_require_open(caller, (int)shard, error))
        fail(error, ERROR_NOT_FOUND, "there is no %s %s", what, name);
    return NULL;
}

bool caller_site(const struct caller *caller, const char *site, Site **record, GError **error)
{
    g_autoptr(Txn) txn = txn_new(caller_store(caller), shard_of(site), TXN_PLAIN);
    *record = txn_take(txn, txn_row(txn, KIND_SITE, site), caller->arena);
    return txn_fetch(txn, error);
}

bool caller_refuse_unknown(const struct caller *caller, const char *site, GError **error)
{
    Site *record = NULL;
    return caller->site || !caller_require_open(caller, (int)shard_of(site), NULL) ||
           !caller_site(caller, site, &record, NULL) || record ||
           fail(error, ERROR_NOT_FOUND, "there is no site %s", site);
}

GArray *caller_site_records(const struct caller *caller, const char *site, GError **error)
{
    char *scope = (char *)caller_scope(caller, site, error);
    if (scope && !*scope)
        return survey_sites(caller_store(caller), caller->arena, error);
    Site *record = NULL;
    if (!scope || !caller_site(caller, scope, &record, error))
        return NULL;
    GArray *sites = g_array_new(false, false, sizeof(struct stored));
    return g_array_append_vals(sites, &(struct stored){scope, scope, record}, record != NULL);
}

bool caller_recover(const struct caller *caller, const struct recovery *how, GError **error)
{
    if (!kafka_ensure_topics(caller_settings(caller), error))
        return false;
    for (int waited_ms = 0;; waited_ms += RECOVERY_POLL_MS) {
        g_autoptr(GError) cause = NULL;
        if (recovery_run(caller_store(caller), how, &cause))
            return true;
        if (!error_is(cause, ERROR_REBUILDING) || waited_ms >= RECOVERY_PATIENCE_MS ||
            !stop_sleep(RECOVERY_POLL_MS)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
}

bool caller_open(const struct caller *caller, unsigned shard, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (caller_require_open(caller, (int)shard, &cause))
        return true;
    if (error_is(cause, ERROR_REBUILDING))
        return caller_recover(caller, &(struct recovery){0}, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool caller_write(const struct caller *caller, unsigned shard, txn_fn *work, void *context,
                  GError **error)
{
    /* A shard that is not open may lack records, and the work would then refuse for a false cause.
     */
    return caller_open(caller, shard, error) &&
           txn_run(caller_store(caller), shard, TXN_PLAIN, work, context, error);
}

Txn *reading_txn(Reading *reading, const char *site)
{
    unsigned shard = shard_of(site);
    if (!reading->txns[shard])
        reading->txns[shard] = txn_new(reading->store, shard, TXN_PLAIN);
    return reading->txns[shard];
}

bool reading_fetch(Reading *reading, GError **error)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        if (reading->txns[shard] && !txn_fetch(reading->txns[shard], error))
            return false;
    return true;
}

void reading_clear(Reading *reading)
{
    for (unsigned shard = 0; shard < SHARD_COUNT; shard++)
        g_clear_pointer(&reading->txns[shard], txn_free);
}
