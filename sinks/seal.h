/* Sites' secrets at rest: AES-256-GCM under the deployment's key, bound to the site's name so that
 * one site's secret cannot be moved to another.
 *
 * `keys` is the secret_key setting: base64 keys separated by spaces, or NULL. The first seals, and
 * any opens. */
#pragma once

#include "runtime/arena.h"
#include "runtime/error.h"

#include <protobuf-c/protobuf-c.h>

/* Having no key is fine until there is a secret. */
bool seal_check_keys(const char *keys, GError **error);

bool seal_secret(Arena *arena, const char *keys, const char *site, const char *secret,
                 ProtobufCBinaryData *sealed, GError **error);

/* The caller frees the secret. */
char *seal_open(const char *keys, const char *site, ProtobufCBinaryData sealed, GError **error);

/* Seals again under the first key, unless `*sealed` is empty or is so already. */
bool seal_renew(Arena *arena, const char *keys, const char *site, ProtobufCBinaryData *sealed,
                bool *changed, GError **error);
