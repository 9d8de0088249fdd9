/* A site as JSON lines, and back: the backup, the move, and all that is held of one entry. */
#pragma once

#include "control/control.h"
#include "proto/export.pb-c.h"

struct export_request {
    const char *site;
    const char *form, *entry; /* both NULL for the whole site */
    /* Takes each line. Returning false ends the export, without an error. */
    bool (*write)(const ExportLine *line);
};

/* For the operator. It holds only a page of records in memory. */
bool export_write(const struct caller *caller, const struct export_request *request,
                  GError **error);

struct load_result {
    const char *site;
    uint64_t series;        /* that were added */
    bool was_loaded;        /* before, so nothing has changed */
    bool lacks_destination; /* it had its own, whose URL and secret no export holds */
};

/* For the operator. A load that was cut short goes on when it is given the same export again. */
bool export_load(const struct caller *caller, FILE *file, struct load_result *result,
                 GError **error);
