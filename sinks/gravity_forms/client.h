/* Blocking requests to a Gravity Forms site, for commands. */
#pragma once

#include "sinks/gravity_forms/api.h"

typedef struct gravity_forms_client GravityFormsClient;

/* `site` may be NULL. */
bool site_is_gravity_forms(const Site *site);

/* With `in_a_hurry`, as for a caller of the API, a request has a few seconds and one try. */
GravityFormsClient *gravity_forms_client_new(const struct settings *settings, const char *name,
                                             const Site *site, bool in_a_hurry, GError **error);
void gravity_forms_client_free(GravityFormsClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GravityFormsClient, gravity_forms_client_free)

/* A place among a form's active entries, which are walked by rising id, so entries that come or go
 * meanwhile do not shift the pages. The caller sets the first three members. */
struct entry_pages {
    const char *form;
    const char *ids;  /* "1,2,3": only these, even from the trash. Or NULL */
    int64_t since_ms; /* may leave out entries that are older; or 0 */

    uint64_t last_id;
    unsigned halvings; /* of the page's size, for forms with large entries */
    uint64_t left;     /* entries after the last page */
};

/* The next page as an array in `arena`, which is empty at the end. */
const struct node *gravity_forms_next_page(GravityFormsClient *client, Arena *arena,
                                           struct entry_pages *pages, GError **error);

/* The personal-data eraser can blank the user agent that marks a child. For such an entry it reads
 * Rondo's notes, which can fail. */
bool gravity_forms_is_child(GravityFormsClient *client, const struct node *entry, bool *is_child,
                            GError **error);

/* Tests a site's URL, key and rights, without changing anything there. The error names all that is
 * missing, and what to do about it. */
bool gravity_forms_check(GravityFormsClient *client, GError **error);

bool gravity_forms_has_companion(GravityFormsClient *client);

/* What can go wrong with the mail for a form's children without the companion plugin, or NULL. */
const char *gravity_forms_mail_trouble(GravityFormsClient *client, Arena *arena, const char *form);
