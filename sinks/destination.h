/* A site's destination, as the operator sets it and sees it. */
#pragma once

#include "proto/state.pb-c.h"
#include "runtime/arena.h"
#include "runtime/error.h"
#include "runtime/settings.h"

/* What `rondo site set` was given. A text that was not given is NULL. */
struct destination_change {
    bool has_kind;
    DestinationKind kind;
    const char *url;
    const char *secret; /* the secret file's text: whsec_ secrets, or key:secret */
    const char *ca;     /* the CA file's text; "" goes back to the system's certificates */
};

/* The checked and sealed result of changing `old`, which may be NULL. Parts that were not given
 * stay, if the kind does. */
Destination *destination_build(Arena *arena, const struct settings *settings, const char *site,
                               const Destination *old, const struct destination_change *change,
                               GError **error);

/* Changes where a site's notifications go. A NULL text was not given; an empty URL removes it. */
bool destination_set_notify(Arena *arena, const struct settings *settings, const char *name,
                            Site *site, const char *url, const char *secret, GError **error);

/* "https://chat.example.com/...", as a chat's URL has its secret in the path; "" for none. */
char *destination_describe_notify(Arena *arena, const Site *site);

/* Whether this process could send to it: the secret opens, and all parts are in order. It makes no
 * request. NULL is the default destination. */
bool destination_check(const struct settings *settings, const char *site,
                       const Destination *destination, GError **error);

/* "webhook https://example.com/hook", without the URL's user, password and query. NULL is the
 * default destination. */
char *destination_describe(Arena *arena, const struct settings *settings,
                           const Destination *destination);
