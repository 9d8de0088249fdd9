#include "scheduler/redis/link.h"

#ifdef RONDO_REDIS_TLS

#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>

/* hiredis's own redisCreateSSLContext would accept a certificate made out to any host. */
RedisTls *redis_tls_new(const char *ca_file, GError **error)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
    if (!tls || !(ca_file ? SSL_CTX_load_verify_file(tls, ca_file)
                          : SSL_CTX_set_default_verify_paths(tls))) {
        SSL_CTX_free(tls);
        fail(error, ERROR_USAGE, "cannot read certificates for Redis from %s",
             ca_file ? ca_file : "the system's store");
        return NULL;
    }
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    return tls;
}

void redis_tls_free(RedisTls *tls)
{
    SSL_CTX_free(tls);
}

bool redis_tls_start(RedisTls *tls, redisContext *context, const char *host, const char **rejection)
{
    *rejection = NULL;
    SSL *session = SSL_new(tls);
    if (!session)
        return false;
    if (!g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(session, host);
    if (SSL_set1_host(session, host) && redisInitiateSSL(context, session) == REDIS_OK)
        return true;
    long result = SSL_get_verify_result(session);
    if (result != X509_V_OK)
        *rejection = X509_verify_cert_error_string(result);
    SSL_free(session);
    return false;
}

#else

RedisTls *redis_tls_new(G_GNUC_UNUSED const char *ca_file, GError **error)
{
    fail(error, ERROR_USAGE,
         "rediss:// needs TLS, which this build's hiredis lacks: build with hiredis_ssl "
         "(Debian 13 has it), or use the container image");
    return NULL;
}

void redis_tls_free(G_GNUC_UNUSED RedisTls *tls)
{
}

bool redis_tls_start(G_GNUC_UNUSED RedisTls *tls, G_GNUC_UNUSED redisContext *context,
                     G_GNUC_UNUSED const char *host, const char **rejection)
{
    *rejection = NULL;
    return false;
}

#endif
