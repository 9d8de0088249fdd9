#include "sinks/gravity_forms/inputs.h"

#include "proto/instant.h"
#include "proto/json.h"
#include "sinks/gravity_forms/entry.h"

struct replay {
    Arena *arena;
    const struct node *form;
    struct inputs *inputs;
    const char *currency;
    GError **error;
    /* The value at hand, and its field on the form. */
    const Field *value;
    const char *text; /* a list is JSON here */
    const struct node *field;
    const char *name; /* of its input */
};

static const char *type_of(const struct node *field)
{
    const char *input_type = node_text(field, "inputType");
    return *input_type ? input_type : node_text(field, "type");
}

const char *inputs_describe_field(Arena *arena, const struct node *field)
{
    const char *label = node_text(field, "label");
    return arena_printf(arena, "field %s (%s)", node_text(field, "id"),
                        *label ? label : type_of(field));
}

const char *inputs_obstacle(const struct node *field)
{
    const char *type = type_of(field);
    if (strcmp(type, "captcha") == 0)
        return "a CAPTCHA cannot be replayed";
    if (strcmp(type, "password") == 0 || strcmp(type, "creditcard") == 0)
        return "a card or password that the entry does not hold cannot be replayed";
    if (node_flag(field, "noDuplicates"))
        return "a field without duplicates needs an override with a unique value";
    if (strcmp(type, "consent") == 0)
        return "consent to an earlier wording cannot be replayed";
    if (node_flag(field, "enablePrice") || node_flag(field, "basePrice"))
        return "a name and price must match today's form";
    return NULL;
}

static bool add(struct replay *replay, const char *suffix, const char *text)
{
    struct input input = {.name = arena_printf(replay->arena, "%s%s", replay->name, suffix),
                          .value = arena_strdup(replay->arena, text)};
    g_array_append_val(replay->inputs->list, input);
    return true;
}

static bool leave_out(struct replay *replay, const char *why)
{
    GString *out = replay->inputs->left_out;
    g_string_append_printf(out, "%s%s: %s", out->len ? "; " : "",
                           replay->field
                               ? inputs_describe_field(replay->arena, replay->field)
                               : arena_printf(replay->arena, "field %s", replay->value->name),
                           why);
    return true;
}

static bool refuse(struct replay *replay, const char *why)
{
    return fail(replay->error, ERROR_REFUSED, "%s: %s",
                inputs_describe_field(replay->arena, replay->field), why);
}

/* The value as an array. Text that holds none is an array of one. */
static const struct node *items_of(struct replay *replay)
{
    const struct node *array = node_decode_array(replay->arena, replay->text);
    if (array)
        return array;
    struct node *item =
        ARENA_NEW(replay->arena, struct node, {.kind = NODE_STRING, .text = (char *)replay->text});
    return ARENA_NEW(replay->arena, struct node, {.kind = NODE_ARRAY, .count = 1, .first = item});
}

/* A post category is stored as "Name:ID", and posted as its ID. */
static const char *choice_of(const struct replay *replay, const char *text)
{
    const char *colon = strrchr(text, ':');
    return colon && strcmp(node_text(replay->field, "type"), "post_category") == 0 ? colon + 1
                                                                                   : text;
}

static bool replay_plain(struct replay *replay)
{
    return add(replay, "", choice_of(replay, replay->text));
}

static bool replay_email(struct replay *replay)
{
    return add(replay, "", replay->text) &&
           (!node_flag(replay->field, "emailConfirmEnabled") || add(replay, "_2", replay->text));
}

static bool replay_password(struct replay *replay)
{
    return add(replay, "", replay->text) && add(replay, "_2", replay->text);
}

static bool replay_radio(struct replay *replay)
{
    bool listed = !node_flag(replay->field, "enableOtherChoice");
    size_t length = node_flag(replay->field, "enablePrice") && strrchr(replay->text, '|')
                        ? (size_t)(strrchr(replay->text, '|') - replay->text)
                        : strlen(replay->text);
    FOR_EACH_CHILD (choice, node_member(replay->field, "choices")) {
        const char *value = node_text(choice, *node_text(choice, "value") ? "value" : "text");
        listed = listed || (strlen(value) == length && memcmp(value, replay->text, length) == 0);
    }
    if (listed)
        return replay_plain(replay);
    return add(replay, "", "gf_other_choice") && add(replay, "_other", replay->text);
}

static bool replay_multiselect(struct replay *replay)
{
    /* Fields from before Gravity Forms stored JSON separate their choices by commas. */
    if (*replay->text != '[' && strcmp(node_text(replay->field, "storageType"), "json") != 0) {
        g_auto(GStrv) choices = g_strsplit(replay->text, ",", -1);
        for (char **choice = choices; *choice; choice++)
            add(replay, "[]", choice_of(replay, g_strstrip(*choice)));
        return true;
    }
    FOR_EACH_CHILD (item, items_of(replay))
        add(replay, "[]", choice_of(replay, node_as_text(item)));
    return true;
}

static unsigned count_filled(const struct node *row)
{
    unsigned count = 0;
    FOR_EACH_CHILD (cell, row)
        count += *node_as_text(cell) != '\0';
    return count;
}

/* One flat array, row by row, in the order of today's columns. */
static bool replay_list(struct replay *replay)
{
    const struct node *columns =
        node_flag(replay->field, "enableColumns") ? node_member(replay->field, "choices") : NULL;
    FOR_EACH_CHILD (row, items_of(replay)) {
        unsigned placed = 0;
        if (row->kind != NODE_OBJECT)
            add(replay, "[]", node_as_text(row));
        FOR_EACH_CHILD (column, row->kind == NODE_OBJECT ? columns : NULL) {
            const char *cell = node_text(row, node_text(column, "text"));
            placed += *cell != '\0';
            add(replay, "[]", cell);
        }
        if (placed < count_filled(row))
            return refuse(replay, "it has cells in a column that the form no longer has");
    }
    return true;
}

static bool replay_number(struct replay *replay)
{
    static const char *const comma_currencies[] = {"BRL", "CZK", "DKK", "EUR", "HUF",
                                                   "NOK", "PLN", "SEK", NULL};
    if (node_flag(replay->field, "enableCalculation"))
        return true;
    const char *format = node_text(replay->field, "numberFormat");
    bool money = strcmp(format, "currency") == 0;
    bool comma = money ? g_strv_contains(comma_currencies, replay->currency)
                       : strcmp(format, "decimal_comma") == 0;
    const char *point = strchr(replay->text, '.');
    if (!comma || !point || strchr(replay->text, ','))
        return add(replay, "", replay->text);
    /* If the site has since changed to a currency with a decimal point, it would read "1,234" as
     * 1234. With a fourth decimal, "1,2340", it refuses the value instead. */
    return add(replay, "",
               arena_printf(replay->arena, "%.*s,%s%s", (int)(point - replay->text), replay->text,
                            point + 1, money && strlen(point + 1) == 3 ? "0" : ""));
}

/* A template, or an entry from before the field was changed, may use the other clock. */
static bool replay_time(struct replay *replay)
{
    struct moment moment;
    if (!moment_parse(arena_printf(replay->arena, "1970-01-01 %s", replay->text), &moment, NULL) ||
        !moment.has_time || moment.has_offset)
        return replay_plain(replay);
    int hour = (int)(moment.clock_ms / 3600000), minute = (int)(moment.clock_ms / 60000 % 60);
    if (strcmp(node_text(replay->field, "timeFormat"), "24") == 0)
        return add(replay, "", arena_printf(replay->arena, "%02d:%02d", hour, minute));
    return add(replay, "",
               arena_printf(replay->arena, "%02d:%02d %s", (hour + 11) % 12 + 1, minute,
                            hour < 12 ? "am" : "pm"));
}

static bool replay_calculated_product(struct replay *replay)
{
    return g_str_has_suffix(replay->value->name, ".2") || replay_plain(replay);
}

static bool replay_total(G_GNUC_UNUSED struct replay *replay)
{
    return true;
}

static bool replay_card(struct replay *replay)
{
    return !g_str_has_suffix(replay->value->name, ".1") ||
           leave_out(replay, inputs_obstacle(replay->field));
}

static bool replay_repeater(struct replay *replay)
{
    return refuse(replay, "a repeater cannot be replayed; omit it in the feed");
}

static void add_file(struct replay *replay, const char *suffix, const char *url)
{
    add(replay, suffix, url);
    GArray *list = replay->inputs->list;
    g_array_index(list, struct input, list->len - 1).field =
        inputs_describe_field(replay->arena, replay->field);
}

static bool replay_files(struct replay *replay)
{
    bool several = node_flag(replay->field, "multipleFiles");
    /* Older releases silently drop such files. `version` is the release that saved the form. */
    if (several && strverscmp(node_text(replay->form, "version"), "2.9.18") < 0)
        return refuse(replay, "several files can be replayed only once the form has been saved in "
                              "Gravity Forms 2.9.18 or later; or omit it in the feed");
    FOR_EACH_CHILD (item, items_of(replay))
        add_file(replay, several ? "[]" : "", node_as_text(item));
    return true;
}

/* Stored as its URL, title, caption, description and alternative text. */
static bool replay_post_image(struct replay *replay)
{
    static const char *const suffixes[] = {"", "_1", "_4", "_7", "_2"};
    g_auto(GStrv) parts = g_strsplit(replay->text, "|:|", -1);
    add_file(replay, "", parts[0]);
    for (size_t i = 1; i < G_N_ELEMENTS(suffixes) && parts[i]; i++)
        add(replay, suffixes[i], parts[i]);
    return true;
}

static bool replay_by_type(struct replay *replay)
{
    static const struct {
        const char *type;
        bool (*replay)(struct replay *);
    } ways[] = {
        {"email", replay_email},      {"password", replay_password},
        {"radio", replay_radio},      {"multiselect", replay_multiselect},
        {"list", replay_list},        {"number", replay_number},
        {"total", replay_total},      {"calculation", replay_calculated_product},
        {"creditcard", replay_card},  {"repeater", replay_repeater},
        {"fileupload", replay_files}, {"post_image", replay_post_image},
        {"time", replay_time},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
        if (strcmp(type_of(replay->field), ways[i].type) == 0)
            return ways[i].replay(replay);
    return replay_plain(replay);
}

static const char *text_of(Arena *arena, const Field *value)
{
    if (value->value_case != FIELD__VALUE_LIST)
        return value->value_case == FIELD__VALUE_TEXT ? value->text : "";
    g_autoptr(GString) json = g_string_new(NULL);
    for (size_t i = 0; i < value->list->n_items; i++) {
        g_string_append_c(json, i == 0 ? '[' : ',');
        json_write_text(json, value->list->items[i]);
    }
    return json->len ? arena_printf(arena, "%s]", json->str) : "";
}

/* From each name that an entry can have, such as "1" or "1.3", to its field. */
static GHashTable *index_fields(const struct node *form)
{
    GHashTable *fields = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_CHILD (field, node_member(form, "fields")) {
        const struct node *inputs = node_member(field, "inputs");
        if (!node_first(inputs) || strcmp(type_of(field), "checkbox") != 0)
            g_hash_table_insert(fields, (char *)node_text(field, "id"), (void *)field);
        FOR_EACH_CHILD (input, inputs)
            g_hash_table_insert(fields, (char *)node_text(input, "id"), (void *)field);
    }
    return fields;
}

static bool replay_value(struct replay *replay)
{
    if (!*replay->text) {
        bool password = replay->field && strcmp(type_of(replay->field), "password") == 0;
        return !password || leave_out(replay, inputs_obstacle(replay->field));
    }
    if (!replay->field)
        return values_is_meta(replay->value->name) ||
               leave_out(replay, "the form has no such input");
    replay->name =
        g_strdelimit(arena_printf(replay->arena, "input_%s", replay->value->name), ".", '_');
    return replay_by_type(replay);
}

bool inputs_build(Arena *arena, const struct node *form, const Submission *submission,
                  struct inputs *inputs, GError **error)
{
    *inputs = (struct inputs){.list = g_array_new(false, false, sizeof(struct input)),
                              .left_out = g_string_new(NULL)};
    if (*submission->document)
        return fail(error, ERROR_INVALID,
                    "Gravity Forms takes an entry's values, and not a document");
    struct replay replay = {
        .arena = arena, .form = form, .inputs = inputs, .currency = "", .error = error};
    for (size_t i = 0; i < submission->n_values; i++)
        if (strcmp(submission->values[i]->name, "currency") == 0)
            replay.currency = text_of(arena, submission->values[i]);
    g_autoptr(GHashTable) fields = index_fields(form);
    for (size_t i = 0; i < submission->n_values; i++) {
        replay.value = submission->values[i];
        replay.text = text_of(arena, replay.value);
        replay.field = g_hash_table_lookup(fields, replay.value->name);
        if (!replay_value(&replay))
            return false;
    }
    return true;
}

void inputs_clear(struct inputs *inputs)
{
    g_clear_pointer(&inputs->list, g_array_unref);
    if (inputs->left_out)
        g_string_free(g_steal_pointer(&inputs->left_out), true);
}
