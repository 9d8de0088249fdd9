#include "control/tokens.h"

#include "control/access.h"
#include "proto/validate.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#define TOKEN_START "rondo_"
#define HEX_DIGITS "0123456789abcdef"

enum { TOKEN_SHARD = 0, ID_DIGITS = 12, SECRET_DIGITS = 64, TOKENS_TIDIED = 50 };

static char *random_hex(Arena *arena, size_t digits, GError **error)
{
    unsigned char *text = arena_alloc(arena, digits + 1);
    if (RAND_bytes(text, (int)digits) != 1) {
        fail(error, ERROR_FAILED, "the system gives no random bytes");
        return NULL;
    }
    for (size_t i = 0; i < digits; i++)
        text[i] = HEX_DIGITS[text[i] % 16];
    text[digits] = '\0';
    return (char *)text;
}

static ProtobufCBinaryData hash_of(Arena *arena, const char *secret)
{
    return (ProtobufCBinaryData){SHA256_DIGEST_LENGTH,
                                 SHA256((const unsigned char *)secret, strlen(secret),
                                        arena_alloc(arena, SHA256_DIGEST_LENGTH))};
}

static TokenView *view_token(Arena *arena, const char *id, const Token *token)
{
    TokenView *view = ARENA_NEW(arena, TokenView, TOKEN_VIEW__INIT);
    view->id = arena_strdup(arena, id);
    view->site = arena_strdup(arena, token->site);
    view->read_only = token->read_only;
    view->created = token->created_ms;
    view->expires = token->expires_ms;
    return view;
}

struct creation {
    const char *id;
    int64_t lifetime_ms, latest_ms;
    Token token;
};

static bool has_expired(Txn *txn, const Token *token)
{
    return token->expires_ms && token->expires_ms <= txn_now_ms(txn);
}

/* Each new token clears away some expired ones, so that short-lived tokens do not pile up. */
static void delete_some_expired(Txn *txn)
{
    struct page ids = txn_scan(txn, kind_word(KIND_TOKEN), g_random_int(), TOKENS_TIDIED);
    for (size_t i = 0; i < ids.count; i++)
        txn_row(txn, KIND_TOKEN, ids.fields[i]);
    for (size_t i = 0; i < ids.count; i++) {
        struct row *row = txn_row(txn, KIND_TOKEN, ids.fields[i]);
        const Token *token = txn_get(txn, row);
        if (token && has_expired(txn, token))
            txn_delete(txn, row);
    }
}

static bool put_token(Txn *txn, void *context, GError **error)
{
    struct creation *creation = context;
    struct row *row = txn_row(txn, KIND_TOKEN, creation->id);
    if (txn_get(txn, row))
        return fail(error, ERROR_FAILED, "the random id is taken; ask again");
    delete_some_expired(txn);
    creation->token.created_ms = txn_now_ms(txn);
    creation->token.expires_ms = creation->latest_ms;
    if (creation->lifetime_ms)
        creation->token.expires_ms =
            MIN(txn_now_ms(txn) + creation->lifetime_ms, creation->latest_ms ?: INT64_MAX);
    txn_put(txn, row, &creation->token);
    return true;
}

TokenView *tokens_create(const struct caller *caller, const TokenRequest *request,
                         int64_t latest_ms, GError **error)
{
    char *site = request->site;
    if (!caller_is_operator(caller, "create tokens", error) ||
        (*site && !validate_id("site", site, error)))
        return NULL;
    const char *digits = random_hex(caller->arena, ID_DIGITS + SECRET_DIGITS, error);
    if (!digits)
        return NULL;
    struct creation creation = {arena_strndup(caller->arena, digits, ID_DIGITS),
                                request->expires_in * INT64_C(1000), latest_ms, TOKEN__INIT};
    creation.token.hash = hash_of(caller->arena, digits + ID_DIGITS);
    creation.token.site = site;
    creation.token.read_only = request->read_only;
    if (!caller_write(caller, TOKEN_SHARD, put_token, &creation, error))
        return NULL;
    TokenView *view = view_token(caller->arena, creation.id, &creation.token);
    view->token = arena_printf(caller->arena, TOKEN_START "%s_%s", creation.id, digits + ID_DIGITS);
    return view;
}

TokenList *tokens_list(const struct caller *caller, GError **error)
{
    if (!caller_is_operator(caller, "list tokens", error) ||
        !caller_require_open(caller, TOKEN_SHARD, error))
        return NULL;
    g_autoptr(Txn) txn = txn_new(caller_store(caller), TOKEN_SHARD, TXN_PLAIN);
    struct page ids = txn_list(txn, kind_word(KIND_TOKEN));
    for (size_t i = 0; i < ids.count; i++)
        txn_row(txn, KIND_TOKEN, ids.fields[i]);
    TokenList *list = ARENA_NEW(caller->arena, TokenList, TOKEN_LIST__INIT);
    list->tokens = ARENA_ARRAY(caller->arena, TokenView *, ids.count);
    for (size_t i = 0; i < ids.count; i++) {
        const Token *token = txn_get(txn, txn_row(txn, KIND_TOKEN, ids.fields[i]));
        if (token && !has_expired(txn, token))
            list->tokens[list->n_tokens++] = view_token(caller->arena, ids.fields[i], token);
    }
    return txn_fetch(txn, error) ? list : NULL;
}

static bool is_hex(const char *text, size_t digits, char end)
{
    return strspn(text, HEX_DIGITS) == digits && text[digits] == end;
}

/* The id within a whole token, or NULL. */
static char *id_of(Arena *arena, const char *token)
{
    if (!g_str_has_prefix(token, TOKEN_START))
        return NULL;
    const char *id = token + strlen(TOKEN_START);
    bool is_token = is_hex(id, ID_DIGITS, '_') && is_hex(id + ID_DIGITS + 1, SECRET_DIGITS, '\0');
    return is_token ? arena_strndup(arena, id, ID_DIGITS) : NULL;
}

static bool delete_token(Txn *txn, void *id, GError **error)
{
    struct row *row = txn_row(txn, KIND_TOKEN, id);
    if (!txn_fetch(txn, error))
        return false;
    if (!txn_get(txn, row))
        return fail(error, ERROR_NOT_FOUND, "there is no token %s", (char *)id);
    txn_delete(txn, row);
    return true;
}

bool tokens_revoke(const struct caller *caller, const char *id, GError **error)
{
    const char *inner = id_of(caller->arena, id);
    id = inner ? inner : id;
    /* What is no id may be a mistyped token, and is not quoted. */
    return caller_is_operator(caller, "revoke tokens", error) &&
           (is_hex(id, ID_DIGITS, '\0') ||
            fail(error, ERROR_NOT_FOUND, "that is neither a token nor a token's id")) &&
           caller_write(caller, TOKEN_SHARD, delete_token, (char *)id, error);
}

TokenView *tokens_look_up(Control *control, Arena *arena, const char *token, GError **error)
{
    const char *id = id_of(arena, token);
    if (id) {
        /* An old snapshot may hold a token that was since revoked. */
        if (!caller_require_open(&(struct caller){control, arena}, TOKEN_SHARD, error))
            return NULL;
        g_autoptr(Txn) txn = txn_new(control_store(control), TOKEN_SHARD, TXN_PLAIN);
        const Token *stored = txn_get(txn, txn_row(txn, KIND_TOKEN, id));
        if (!txn_fetch(txn, error))
            return NULL;
        ProtobufCBinaryData hash = hash_of(arena, strrchr(token, '_') + 1);
        if (stored && !has_expired(txn, stored) && stored->hash.len == hash.len &&
            CRYPTO_memcmp(stored->hash.data, hash.data, hash.len) == 0)
            return view_token(arena, id, stored);
    }
    fail(error, ERROR_NOT_FOUND, "the token is not valid");
    return NULL;
}
