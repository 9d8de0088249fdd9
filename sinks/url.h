/* A destination's URL, parsed once. */
#pragma once

#include "runtime/error.h"

#include <curl/curl.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

/* Only http and https. The error does not quote the URL, which may hold a token. */
CURLU *url_parse(const char *text, GError **error);

/* NULL if it has no such part. The caller frees it. */
char *url_part(CURLU *url, CURLUPart part);
bool url_has(CURLU *url, CURLUPart part);

bool url_is_https(CURLU *url);
bool url_is_loopback(CURLU *url);
