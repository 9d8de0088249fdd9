/* What the operations in this folder share: the caller's sites, the store, and paging. */
#pragma once

#include "control/control.h"
#include "scheduler/store/shard.h"
#include "scheduler/store/survey.h"
#include "scheduler/store/txn.h"

Store *caller_store(const struct caller *caller);
const struct settings *caller_settings(const struct caller *caller);

/* The site that a query means: the one it names, the caller's own, or "" for all. NULL if the
 * caller may not see it. */
const char *caller_scope(const struct caller *caller, const char *site, GError **error);

/* The sites of a scope, in no order. It requires their shards to be open. */
bool caller_sites(const struct caller *caller, const char *scope, Arena *arena, struct names *sites,
                  GError **error);

/* Parses a series' name, which must be of a site that the caller may see. */
bool caller_name(const struct caller *caller, const char *text, struct name *name, GError **error);

/* ERROR_REBUILDING unless Redis holds all that there is of that shard; -1 means of every shard. */
enum { EVERY_SHARD = -1 };
bool caller_require_open(const struct caller *caller, int shard, GError **error);

/* Says that there is no such thing or, if that cannot be known yet, why not. Returns NULL. */
void *caller_miss(const struct caller *caller, unsigned shard, const char *what, const char *name,
                  GError **error);

/* Sets `*record` to the site's, or to NULL if it has none. */
bool caller_site(const struct caller *caller, const char *site, Site **record, GError **error);

/* ERROR_NOT_FOUND for a site that is sure not to exist, so that a mistyped name does not look like
 * a success. While Redis cannot tell it lets the name pass, since events can still be queued. A
 * confined caller's own site always exists. */
bool caller_refuse_unknown(const struct caller *caller, const char *site, GError **error);

/* Of struct stored, in no order: the record of that site, or with "" of all that it may see. */
GArray *caller_site_records(const struct caller *caller, const char *site, GError **error);

/* Opens the shard if no service has. */
bool caller_open(const struct caller *caller, unsigned shard, GError **error);

/* A direct write, which also works before any service has ever run. */
bool caller_write(const struct caller *caller, unsigned shard, txn_fn *work, void *context,
                  GError **error);

/* Reads across shards: a transaction for each, made when first needed and never committed. */
typedef struct {
    Store *store;
    Txn *txns[SHARD_COUNT];
} Reading;

Txn *reading_txn(Reading *reading, const char *site);
bool reading_fetch(Reading *reading, GError **error);
void reading_clear(Reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

/* A page's size as asked for, or 0 with an error. */
unsigned page_limit(unsigned asked, unsigned most, GError **error);

/* Cursors are text that is safe in a URL. Unwrapping gives NULL for what wrapping did not make. */
char *cursor_wrap(Arena *arena, const char *text);
char *cursor_unwrap(Arena *arena, const char *cursor, GError **error);
bool cursor_refuse(GError **error);
