/* Blocking requests to a Gravity Forms site, for commands. */
#pragma once

#include "sinks/gravity_forms/api.h"

typedef struct gravity_forms_client GravityFormsClient;

GravityFormsClient *gravity_forms_client_new(const struct settings *settings, const char *name,
                                             const Site *site, GError **error);
void gravity_forms_client_free(GravityFormsClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GravityFormsClient, gravity_forms_client_free)

/* It lives in the request's arena. */
struct client_reply {
    struct answer answer;
    int status;
    const struct node *body;
};

/* Takes the arena, the route and the body from `request`. */
struct client_reply gravity_forms_ask(GravityFormsClient *client, struct api_request request);

/* Sets `error` from a reply that is no success, and returns false. */
bool gravity_forms_fail(const struct client_reply *reply, GError **error);

/* A place among a form's active entries, which are walked by rising id, so entries that come or go
 * meanwhile do not shift the pages. Start from {.form = ID}. */
struct entry_pages {
    const char *form;
    uint64_t last_id;
    unsigned halvings; /* of the page's size, for forms with large entries */
    uint64_t left;     /* entries after the last page */
};

/* The next page as an array in `arena`, which is empty at the end. */
const struct node *gravity_forms_next_page(GravityFormsClient *client, Arena *arena,
                                           struct entry_pages *pages, GError **error);

/* Tests a site's URL, key and rights, without changing anything there. The error names all that is
 * missing, and what to do about it. */
bool gravity_forms_check(const struct settings *settings, const char *name, const Site *site,
                         GError **error);
