#include "sinks/keys.h"

char **keys_split(const char *text)
{
    g_auto(GStrv) pieces = g_strsplit_set(text ? text : "", " \t\r\n", -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **piece = pieces; *piece; piece++)
        if (**piece)
            g_strv_builder_add(words, *piece);
    return g_strv_builder_end(words);
}

GBytes *keys_decode(const char *word)
{
    /* g_base64_decode skips junk, which would turn a typo into another key. */
    size_t digits = strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    const char *padding = &"==="[3 - (4 - digits % 4) % 4];
    if (digits % 4 == 1 || (word[digits] && strcmp(word + digits, padding) != 0))
        return NULL;
    g_autofree char *padded = g_strconcat(word, word[digits] ? "" : padding, NULL);
    gsize size = 0;
    guchar *bytes = g_base64_decode(padded, &size);
    return g_bytes_new_take(bytes, size);
}
