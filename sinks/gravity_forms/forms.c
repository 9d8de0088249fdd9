#include "sinks/gravity_forms/forms.h"

enum { KEEP_US = 5 * G_USEC_PER_SEC, KEEP_BYTES = 32 * 1024 * 1024 };

GBytes *forms_find(struct forms *forms, const char *key)
{
    if (g_get_monotonic_time() - forms->since_us > KEEP_US)
        forms_forget(forms);
    GBytes *text = forms->texts ? g_hash_table_lookup(forms->texts, key) : NULL;
    return text ? g_bytes_ref(text) : NULL;
}

void forms_keep(struct forms *forms, const char *key, GBytes *text)
{
    if (forms->size > KEEP_BYTES)
        forms_forget(forms);
    if (!forms->texts) {
        forms->texts =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
        forms->since_us = g_get_monotonic_time();
    }
    forms->size += g_bytes_get_size(text);
    g_hash_table_insert(forms->texts, g_strdup(key), g_bytes_ref(text));
}

void forms_forget(struct forms *forms)
{
    g_clear_pointer(&forms->texts, g_hash_table_unref);
    forms->size = 0;
}
