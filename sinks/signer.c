#include "sinks/signer.h"

#include "runtime/text.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#define SECRET_PREFIX "whsec_"

enum { SECRET_MIN_BYTES = 16, SECRETS_MAX = 8 };

struct signer {
    GBytes *keys[SECRETS_MAX];
    size_t count;
};

/* A thread's state of HMAC. Keying it is most of the cost, and a site's requests mostly come in a
 * row, so the key is kept. One for each site would take more than a kilobyte each. */
struct mac {
    EVP_MAC_CTX *context;
    GBytes *key;
};

static void mac_free(void *pointer)
{
    struct mac *mac = pointer;
    EVP_MAC_CTX_free(mac->context);
    g_clear_pointer(&mac->key, g_bytes_unref);
    g_free(mac);
}

static EVP_MAC_CTX *context_new(void)
{
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
    EVP_MAC_CTX *mac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    const OSSL_PARAM digest[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0), OSSL_PARAM_END};
    if (mac && EVP_MAC_CTX_set_params(mac, digest))
        return mac;
    EVP_MAC_CTX_free(mac);
    return NULL;
}

/* Ready for a new text; NULL if OpenSSL lacks the algorithm. */
static EVP_MAC_CTX *mac_with_key(GBytes *key)
{
    static GPrivate own = G_PRIVATE_INIT(mac_free);
    struct mac *mac = g_private_get(&own);
    if (!mac) {
        mac = g_new(struct mac, 1);
        *mac = (struct mac){context_new()};
        g_private_set(&own, mac);
    }
    size_t size = 0;
    const void *bytes = key == mac->key ? NULL : g_bytes_get_data(key, &size);
    if (!mac->context || !EVP_MAC_init(mac->context, bytes, size, NULL))
        return NULL;
    g_clear_pointer(&mac->key, g_bytes_unref);
    mac->key = g_bytes_ref(key);
    return mac->context;
}

static bool add_secret(Signer *signer, const char *word, GError **error)
{
    if (signer->count == SECRETS_MAX)
        return fail(error, ERROR_USAGE, "a webhook takes at most %d secrets", SECRETS_MAX);
    g_autoptr(GBytes) key =
        base64_decode(g_str_has_prefix(word, SECRET_PREFIX) ? word + strlen(SECRET_PREFIX) : word);
    if (!key || g_bytes_get_size(key) < SECRET_MIN_BYTES)
        return fail(error, ERROR_USAGE,
                    "a webhook secret must be whsec_ and at least %d bytes in base64, as from "
                    "`echo whsec_$(openssl rand -base64 32)`",
                    SECRET_MIN_BYTES);
    if (!mac_with_key(key))
        return fail(error, ERROR_FAILED, "OpenSSL offers no HMAC-SHA256");
    signer->keys[signer->count++] = g_steal_pointer(&key);
    return true;
}

Signer *signer_new(const char *secrets, GError **error)
{
    g_autoptr(Signer) signer = g_new0(Signer, 1);
    g_auto(GStrv) words = text_words(secrets);
    for (char **word = words; *word; word++)
        if (!add_secret(signer, *word, error))
            return NULL;
    if (signer->count == 0) {
        fail(error, ERROR_USAGE, "the webhook secret is empty");
        return NULL;
    }
    return g_steal_pointer(&signer);
}

void signer_free(Signer *signer)
{
    for (size_t i = 0; i < signer->count; i++)
        g_bytes_unref(signer->keys[i]);
    g_free(signer);
}

void signer_sign(Signer *signer, GString *text, size_t size)
{
    for (size_t i = 0; i < signer->count; i++) {
        unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
        unsigned char base64[2 * SHA256_DIGEST_LENGTH];
        size_t digest_size = 0;
        EVP_MAC_CTX *mac = mac_with_key(signer->keys[i]);
        EVP_MAC_update(mac, (const unsigned char *)text->str, size);
        EVP_MAC_final(mac, digest, &digest_size, sizeof digest);
        int length = EVP_EncodeBlock(base64, digest, sizeof digest);
        g_string_append(text, " v1,");
        g_string_append_len(text, (const char *)base64, length);
    }
}
