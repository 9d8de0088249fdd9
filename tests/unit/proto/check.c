#include "tests/unit/proto/check.h"

Arena *scratch(void)
{
    static Arena *arena;
    if (!arena)
        arena = arena_new();
    return arena;
}

char *quoted(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_strdelimit(arena_strdup(scratch(), text), "'", '"');
}

void *read_quoted(const ProtobufCMessageDescriptor *type, const char *text, GError **error)
{
    const char *json = quoted("%s", text);
    return json_read(scratch(), type, json, strlen(json), error);
}

char *written(const void *message)
{
    assert_non_null(message);
    g_autoptr(GString) text = g_string_new(NULL);
    json_write(text, message);
    return arena_strdup(scratch(), text->str);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        assert_string_equal(text, part);
}

void assert_refusal(GError **error, enum error_code code, const char *part)
{
    assert_contains(*error ? (*error)->message : "(accepted)", part);
    assert_true(error_is(*error, code));
    g_clear_error(error);
}

Event *entry_with(size_t fields, size_t items)
{
    Event *event = read_quoted(&event__descriptor,
                               "{'id':1,'site':'a','form':7,'entry_submitted':{'entry':1}}", NULL);
    TextList *list = ARENA_NEW(scratch(), TextList, TEXT_LIST__INIT);
    list->items = ARENA_ARRAY(scratch(), char *, items);
    while (list->n_items < items)
        list->items[list->n_items++] = "";
    Entry *entry = event->entry_submitted;
    entry->values = ARENA_ARRAY(scratch(), Field *, fields);
    for (; entry->n_values < fields; entry->n_values++) {
        Field *field = ARENA_NEW(scratch(), Field, FIELD__INIT);
        field->name = arena_printf(scratch(), "%zu", entry->n_values);
        field->value_case = FIELD__VALUE_LIST;
        field->list = list;
        entry->values[entry->n_values] = field;
    }
    return event;
}
