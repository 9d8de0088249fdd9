/* Between the store and the rules: reads a series with its surroundings, and stores what a rule
 * made of it. */
#pragma once

#include "scheduler/store/txn.h"

enum surroundings {
    WITH_SITE = 0, /* always */
    WITH_FORM = 1,
    WITH_PARENT = 2,
    WITH_ALL = WITH_FORM | WITH_PARENT,
};

/* Names the rows ahead of time, so that many series are read in one exchange. */
void context_want(Txn *txn, const struct name *name, enum surroundings with);

/* context->series is NULL if there is no such series. False if its record cannot be used. */
bool context_read(Txn *txn, const struct name *name, enum surroundings with,
                  struct series_context *context, GError **error);

/* Puts the series if a rule changed it, and publishes its history entries. */
void context_write(Txn *txn, struct series_context *context);

/* Removes the series with its snapshot and history. */
void context_remove(Txn *txn, const struct name *name);

/* The site's record, or a new one that is not yet put. */
Site *site_read(Txn *txn, const char *site);

/* The form's record, which is put, and its site's too, if there is none: jobs find every other
 * record by way of these. */
Form *form_establish(Txn *txn, const char *site, const char *form);

/* What a series of that form may add to a transaction: in bytes, and as so many usual ones. */
size_t series_bytes(Txn *txn, const char *site, const char *form);
size_t series_weight(Txn *txn, const char *site, const char *form);

struct row *series_row(Txn *txn, const struct name *name);
struct row *snapshot_row(Txn *txn, const struct name *name);
struct row *parent_row(Txn *txn, const struct name *name);
