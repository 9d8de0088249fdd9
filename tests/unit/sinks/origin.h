/* A web server on loopback that answers with whatever bytes the test gives it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct origin Origin;

Origin *origin_new(void);
void origin_free(Origin *origin);
const char *origin_url(const Origin *origin);

/* How it answers from now on: these bytes, then `filler` more, and then perhaps a close. */
void origin_answer(Origin *origin, const char *bytes, size_t filler, bool then_close);

/* The last request, head and body. The caller frees it. */
char *origin_request(Origin *origin);
unsigned origin_connections(Origin *origin);
