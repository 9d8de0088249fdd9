/* Signatures as the Standard Webhooks specification has them. One thread owns a signer. */
#pragma once

#include "runtime/error.h"

typedef struct signer Signer;

/* `secrets` holds one or more whsec_ secrets, separated by white space. */
Signer *signer_new(const char *secrets, GError **error);
void signer_free(Signer *signer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Signer, signer_free)

/* Appends " v1,SIGNATURE" to `text` for each secret. Its first `size` bytes are what is signed:
 * "id.timestamp.body". */
void signer_sign(Signer *signer, GString *text, size_t size);
