#include "scheduler/store/keys.h"

static const char prelude_lua[] = {
#include "scheduler/store/prelude.lua.inc"
};
static const char claim_lua[] = {
#include "scheduler/store/claim.lua.inc"
};
static const char renew_lua[] = {
#include "scheduler/store/renew.lua.inc"
};
static const char permits_lua[] = {
#include "scheduler/store/permits.lua.inc"
};
static const char sent_lua[] = {
#include "scheduler/store/sent.lua.inc"
};
static const char commit_lua[] = {
#include "scheduler/store/commit.lua.inc"
};
static const char take_lua[] = {
#include "scheduler/store/take.lua.inc"
};
static const char trim_lua[] = {
#include "scheduler/store/trim.lua.inc"
};
static const char open_lua[] = {
#include "scheduler/store/open.lua.inc"
};
static const char watermark_lua[] = {
#include "scheduler/store/watermark.lua.inc"
};

/* A full Redis takes no new work, but must still record and let go of what it has. */
static const struct {
    const char *body;
    bool when_full;
} parts[SCRIPT_COUNT] = {
    [SCRIPT_CLAIM] = {claim_lua, false},    [SCRIPT_RENEW] = {renew_lua, true},
    [SCRIPT_COMMIT] = {commit_lua, false},  [SCRIPT_COMMIT_WHEN_FULL] = {commit_lua, true},
    [SCRIPT_TAKE] = {take_lua, true},       [SCRIPT_TRIM] = {trim_lua, true},
    [SCRIPT_PERMITS] = {permits_lua, true}, [SCRIPT_SENT] = {sent_lua, true},
    [SCRIPT_OPEN] = {open_lua, true},       [SCRIPT_WATERMARK] = {watermark_lua, true},
};

static void *assemble(G_GNUC_UNUSED void *nothing)
{
    static struct script scripts[SCRIPT_COUNT];
    for (size_t i = 0; i < SCRIPT_COUNT; i++)
        scripts[i].source =
            g_strdup_printf("#!lua%s\nlocal OUTBOX_STALL_MS, WATERMARK_SLACK_MS = %d, %d\n%s%s",
                            parts[i].when_full ? " flags=allow-oom" : "", OUTBOX_STALL_MS,
                            WATERMARK_SLACK_MS, prelude_lua, parts[i].body);
    return scripts;
}

bool script_queue(Store *store, unsigned shard, enum script_name name, size_t *index,
                  GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const struct script *scripts = g_once(&once, assemble, NULL);
    const char *replication_id = redis_replication_id(store->redis, shard, error);
    if (!replication_id)
        return false;
    *index = redis_script(store->redis, shard, &scripts[name], 2);
    store_key(store, shard, "meta", NULL);
    store_key(store, shard, "never", NULL);
    redis_text(store->redis, store_open_mark(store, replication_id));
    return true;
}
