#include "scheduler/redis/link.h"

#ifdef RONDO_REDIS_TLS

#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

struct redis_tls {
    SSL_CTX *context;
    const struct redis_url *url;
};

/* hiredis's own redisCreateSSLContext would accept a certificate made out to any host. */
RedisTls *redis_tls_new(const struct redis_url *url, const char *ca_file, GError **error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context || !(ca_file ? SSL_CTX_load_verify_file(context, ca_file)
                              : SSL_CTX_set_default_verify_paths(context))) {
        SSL_CTX_free(context);
        fail(error, ERROR_USAGE, "cannot read certificates for Redis from %s",
             ca_file ? ca_file : "the system's store");
        return NULL;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return g_memdup2(&(RedisTls){context, url}, sizeof(RedisTls));
}

void redis_tls_free(RedisTls *tls)
{
    if (tls)
        SSL_CTX_free(tls->context);
    g_free(tls);
}

/* Sentinels and Cluster nodes name servers by IP addresses, which certificates seldom hold. Such a
 * server may instead prove a host name that the operator put in the URL. */
static long verify_name(const RedisTls *tls, X509 *certificate, const char *host)
{
    if (!g_hostname_is_ip_address(host))
        return X509_check_host(certificate, host, 0, 0, NULL) == 1 ? X509_V_OK
                                                                   : X509_V_ERR_HOSTNAME_MISMATCH;
    bool proven = X509_check_ip_asc(certificate, host, 0) == 1;
    for (size_t i = 0; i < tls->url->address_count && !proven; i++) {
        const char *given = tls->url->addresses[i].host;
        proven = !g_hostname_is_ip_address(given) &&
                 X509_check_host(certificate, given, 0, 0, NULL) == 1;
    }
    return proven ? X509_V_OK : X509_V_ERR_IP_ADDRESS_MISMATCH;
}

bool redis_tls_start(RedisTls *tls, redisContext *context, const char *host, const char **rejection)
{
    *rejection = NULL;
    SSL *session = SSL_new(tls->context);
    if (!session)
        return false;
    const char *name = g_hostname_is_ip_address(host) ? tls->url->addresses[0].host : host;
    if (!g_hostname_is_ip_address(name))
        SSL_set_tlsext_host_name(session, name);
    /* Once the handshake has succeeded, hiredis owns the session. */
    bool shaken = redisInitiateSSL(context, session) == REDIS_OK;
    X509 *certificate = shaken ? SSL_get0_peer_certificate(session) : NULL;
    long result =
        certificate ? verify_name(tls, certificate, host) : SSL_get_verify_result(session);
    if (result != X509_V_OK)
        *rejection = X509_verify_cert_error_string(result);
    if (!shaken)
        SSL_free(session);
    return certificate && result == X509_V_OK;
}

#else

RedisTls *redis_tls_new(G_GNUC_UNUSED const struct redis_url *url,
                        G_GNUC_UNUSED const char *ca_file, GError **error)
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
