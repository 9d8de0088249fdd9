#include "runtime/text.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORD_MAX_BYTES = 64, QUOTE_MAX_CHARACTERS = 64 };

/* Insertions, deletions, replacements and swaps of neighbours, without regard to case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char cost[WORD_MAX_BYTES + 1][WORD_MAX_BYTES + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (unsigned char)(i + j);
                continue;
            }
            bool differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            int best = MIN(cost[i - 1][j - 1] + differs, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && g_ascii_tolower(a[i - 1]) == g_ascii_tolower(b[j - 2]) &&
                g_ascii_tolower(a[i - 2]) == g_ascii_tolower(b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_length][b_length];
}

/* Lower is nearer, and SIZE_MAX is not near. A slip of the hand ranks before a word that is part
 * of the other, as "zone" is of "timezone". */
static size_t remoteness(const char *word, const char *candidate)
{
    size_t length = strlen(word);
    size_t candidate_length = strlen(candidate);
    if (length == 0 || MAX(length, candidate_length) > WORD_MAX_BYTES)
        return SIZE_MAX;
    size_t distance = edit_distance(word, length, candidate, candidate_length);
    if (distance <= (length + 1) / 3)
        return distance;
    if (MIN(length, candidate_length) >= 3 &&
        (strcasestr(candidate, word) || strcasestr(word, candidate)))
        return WORD_MAX_BYTES + distance;
    return SIZE_MAX;
}

char *text_suggest(const char *word, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t score = remoteness(word, candidates[i]);
        if (score < least) {
            least = score;
            nearest = candidates[i];
        }
    }
    return nearest ? g_strdup_printf("; did you mean \"%s\"?", nearest) : g_strdup("");
}

/* Besides the C0 and C1 controls: what breaks a line, or reorders the text around it. */
static bool is_control(gunichar c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

bool text_is_printable(const char *text)
{
    while (*text >= ' ' && *text < 0x7f)
        text++;
    if (*text && !g_utf8_validate(text, -1, NULL))
        return false;
    for (; *text; text = g_utf8_next_char(text))
        if (is_control(g_utf8_get_char(text)))
            return false;
    return true;
}

/* Returns where the next character starts. */
static const char *append_printable(GString *out, const char *text)
{
    gunichar c = g_utf8_get_char_validated(text, -1);
    if (!g_unichar_validate(c)) {
        g_string_append_printf(out, "\\x%02x", (unsigned char)*text);
        return text + 1;
    }
    if (c == '\n' || c == '\r' || c == '\t')
        g_string_append(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
    else if (is_control(c))
        g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
    else
        g_string_append_unichar(out, c);
    return g_utf8_next_char(text);
}

static char *printable_start(const char *text, size_t characters)
{
    GString *out = g_string_new(NULL);
    for (; *text && characters > 0; characters--)
        text = append_printable(out, text);
    if (*text)
        g_string_append(out, "...");
    return g_string_free(out, FALSE);
}

char *text_printable(const char *text)
{
    return printable_start(text, SIZE_MAX);
}

char *text_excerpt(const char *text)
{
    return printable_start(text, QUOTE_MAX_CHARACTERS);
}

char *text_trim(char *text)
{
    while (g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    char *end = text + strlen(text);
    while (end > text && g_unichar_isspace(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    *end = '\0';
    return text;
}

char *text_fold(Arena *arena, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);
    g_autofree char *composed = g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
    return arena_strdup(arena, composed);
}

bool text_holds(const char *text, const char *folded_part)
{
    if (!*folded_part)
        return true;
    if (g_str_is_ascii(text))
        return strcasestr(text, folded_part) != NULL;
    g_autoptr(Arena) arena = arena_new();
    return strstr(text_fold(arena, text), folded_part) != NULL;
}

char **text_words(const char *text)
{
    g_auto(GStrv) pieces = g_strsplit_set(text ? text : "", " \t\r\n", -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **piece = pieces; *piece; piece++)
        if (**piece)
            g_strv_builder_add(words, *piece);
    return g_strv_builder_end(words);
}

GBytes *base64_decode(const char *text)
{
    /* g_base64_decode skips junk, which would turn a typo into another key. */
    size_t digits = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    const char *padding = &"==="[3 - (4 - digits % 4) % 4];
    if (digits % 4 == 1 || (text[digits] && strcmp(text + digits, padding) != 0))
        return NULL;
    g_autofree char *padded = g_strconcat(text, text[digits] ? "" : padding, NULL);
    gsize size = 0;
    guchar *bytes = g_base64_decode(padded, &size);
    return g_bytes_new_take(bytes, size);
}

char *text_join(Arena *arena, char *const *texts, size_t count)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append(i ? g_string_append(joined, ", ") : joined, texts[i]);
    return arena_strdup(arena, joined->str);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void texts_sort(char **texts, size_t count)
{
    qsort(texts, count, sizeof *texts, compare_texts);
}

/* It may be a pipe or a device, so its size is known only by reading. */
char *text_read_file(Arena *arena, const char *path, GError **error)
{
    enum { MAX_BYTES = 4 * 1024 * 1024 };
    g_autofree char *text = g_malloc(MAX_BYTES + 1);
    FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_BYTES + 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file && file != stdin)
        (void)fclose(file);
    if (cause)
        fail(error, ERROR_FAILED, "cannot read %s: %s", path, g_strerror(cause));
    else if (size > MAX_BYTES)
        fail(error, ERROR_TOO_LARGE, "%s is over 4 MiB", path);
    else if (!g_utf8_validate_len(text, size, NULL))
        fail(error, ERROR_MALFORMED, "%s is not UTF-8 text: save it as UTF-8", path);
    else
        return arena_strndup(arena, text, size);
    return NULL;
}
