/* Keys as people write them: in base64, and several side by side during a rotation. */
#pragma once

#include <glib.h>

/* The words of `text`, which may be NULL. The caller frees the list. */
char **keys_split(const char *text);

/* NULL unless `word` is base64, with or without its padding. */
GBytes *keys_decode(const char *word);
