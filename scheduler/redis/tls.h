/* TLS to Redis, where hiredis has it. The certificate and its host name are always verified. */
#pragma once

#include "runtime/error.h"

#include <hiredis/hiredis.h>

typedef struct ssl_ctx_st RedisTls;

/* Trusts the certificates in `ca_file`, or the system's if it is NULL. */
RedisTls *redis_tls_new(const char *ca_file, GError **error);
void redis_tls_free(RedisTls *tls);

/* Shakes hands on a blocking connection. On failure `rejection` says why the server's certificate
 * was rejected, or is NULL if the cause is another, which `context` then holds. */
bool redis_tls_start(RedisTls *tls, redisContext *context, const char *host,
                     const char **rejection);
