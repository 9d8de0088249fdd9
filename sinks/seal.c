#include "sinks/seal.h"

#include "runtime/text.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

/* A sealed secret is its nonce, its tag and its ciphertext. */
enum { KEY_BYTES = 32, NONCE_BYTES = 12, TAG_BYTES = 16, HEAD_BYTES = NONCE_BYTES + TAG_BYTES };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_CIPHER_CTX, EVP_CIPHER_CTX_free)

static GPtrArray *parse_keys(const char *text, GError **error)
{
    g_auto(GStrv) words = text_words(text);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (char **word = words; *word; word++) {
        g_autoptr(GBytes) key = base64_decode(*word);
        if (!key || g_bytes_get_size(key) != KEY_BYTES) {
            fail(error, ERROR_USAGE,
                 "RONDO_SECRET_KEY must be 32 bytes in base64, as from `openssl rand -base64 32`");
            return NULL;
        }
        g_ptr_array_add(keys, g_steal_pointer(&key));
    }
    if (keys->len == 0) {
        fail(error, ERROR_USAGE,
             "a site's secret needs RONDO_SECRET_KEY, the same in every process; make one with "
             "`openssl rand -base64 32`");
        return NULL;
    }
    return g_steal_pointer(&keys);
}

/* Encrypts and fills in the head's tag, or decrypts and checks it. */
static bool run_cipher(bool encrypt, GBytes *key, const char *site, uint8_t *head,
                       const uint8_t *input, size_t size, uint8_t *output)
{
    g_autoptr(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    uint8_t *tag = head + NONCE_BYTES;
    int written = 0;
    return EVP_CipherInit(cipher, EVP_aes_256_gcm(), g_bytes_get_data(key, NULL), head, encrypt) &&
           EVP_CipherUpdate(cipher, NULL, &written, (const uint8_t *)site, (int)strlen(site)) &&
           EVP_CipherUpdate(cipher, output, &written, input, (int)size) &&
           (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, tag)) &&
           EVP_CipherFinal_ex(cipher, output + written, &written) &&
           (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, tag));
}

static char *open_with_any(const char *text, const char *site, ProtobufCBinaryData sealed,
                           guint *key_index, GError **error)
{
    g_autoptr(GPtrArray) keys = parse_keys(text, error);
    if (!keys)
        return NULL;
    for (*key_index = 0; sealed.len >= HEAD_BYTES && *key_index < keys->len; (*key_index)++) {
        size_t size = sealed.len - HEAD_BYTES;
        g_autofree char *secret = g_malloc0(size + 1);
        if (run_cipher(false, keys->pdata[*key_index], site, sealed.data, sealed.data + HEAD_BYTES,
                       size, (uint8_t *)secret))
            return g_steal_pointer(&secret);
    }
    fail(error, ERROR_FAILED,
         "RONDO_SECRET_KEY does not open the site's secret: add the key that sealed it, or set "
         "the secret again");
    return NULL;
}

bool seal_check_keys(const char *keys, GError **error)
{
    if (!keys || !*keys)
        return true;
    g_autoptr(GPtrArray) parsed = parse_keys(keys, error);
    return parsed != NULL;
}

bool seal_secret(Arena *arena, const char *keys, const char *site, const char *secret,
                 ProtobufCBinaryData *sealed, GError **error)
{
    g_autoptr(GPtrArray) parsed = parse_keys(keys, error);
    if (!parsed)
        return false;
    size_t size = strlen(secret);
    uint8_t *bytes = arena_alloc(arena, HEAD_BYTES + size);
    if (RAND_bytes(bytes, NONCE_BYTES) != 1 ||
        !run_cipher(true, parsed->pdata[0], site, bytes, (const uint8_t *)secret, size,
                    bytes + HEAD_BYTES))
        return fail(error, ERROR_FAILED, "OpenSSL could not seal the secret");
    *sealed = (ProtobufCBinaryData){.len = HEAD_BYTES + size, .data = bytes};
    return true;
}

char *seal_open(const char *keys, const char *site, ProtobufCBinaryData sealed, GError **error)
{
    guint key_index = 0;
    return open_with_any(keys, site, sealed, &key_index, error);
}

bool seal_renew(Arena *arena, const char *keys, const char *site, ProtobufCBinaryData *sealed,
                bool *changed, GError **error)
{
    *changed = false;
    if (sealed->len == 0)
        return true;
    guint key_index = 0;
    g_autofree char *secret = open_with_any(keys, site, *sealed, &key_index, error);
    if (!secret)
        return false;
    *changed = key_index > 0;
    return !*changed || seal_secret(arena, keys, site, secret, sealed, error);
}
