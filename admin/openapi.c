/* The OpenAPI document, made from the table of routes, the descriptors and the schemas' comments.
 */
#include "admin/routes.h"
#include "proto/codec.h"
#include "proto/notice.pb-c.h"
#include "proto/submission.pb-c.h"
#include "proto/walk.h"

#include <jansson.h>
#include <string.h>

static const char *const proto_files[][2] = {
#include "admin/schemas.inc"
};

/* What a request cannot do without, wherever its message is used. */
static const char *const required_in_requests[] = {
    "Action.kind",
    "Entry.entry",
    "EntryDeleted.entry",
    "Feed.schedule",
    "FeedDeleted.feed",
    "FeedSwitched.feed",
    "PreviewRequest.schedule",
    "Receipt.event",
    "Receipt.site",
    NULL,
};

struct schemas {
    json_t *messages;
    json_t *comments; /* by "Message" or "Message.field" */
    bool for_requests;
};

/* A comment belongs to the message or field on the line below it. */
static void read_comments(json_t *comments, const char *proto)
{
    g_autoptr(GRegex) declaration =
        g_regex_new("^(?:message|enum) (\\w+)|(\\w+) = \\d+;", 0, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(proto, "\n", -1);
    g_autoptr(GString) comment = g_string_new(NULL);
    g_autofree char *message = NULL;
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(g_strstrip(*line), "// ")) {
            g_string_append(comment, *line + strlen(comment->len ? "//" : "// "));
            continue;
        }
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(declaration, *line, 0, &match)) {
            g_autofree char *field = g_match_info_fetch(match, 2);
            bool is_field = field && *field;
            if (!is_field) {
                g_free(message);
                message = g_match_info_fetch(match, 1);
            }
            g_autofree char *name = g_strjoin(".", message, is_field ? field : NULL, NULL);
            if (comment->len)
                json_object_set_new(comments, name, json_string(comment->str));
        }
        g_string_truncate(comment, 0);
    }
}

static json_t *comment_on(const struct schemas *schemas, const ProtobufCMessageDescriptor *type,
                          const ProtobufCFieldDescriptor *field)
{
    g_autofree char *name = g_strjoin(".", type->short_name, field ? field->name : NULL, NULL);
    return json_object_get(schemas->comments, name);
}

/* Rondo writes every scalar and list, so a message that it only writes always has those. */
static bool is_required(const struct schemas *schemas, const ProtobufCMessageDescriptor *type,
                        const ProtobufCFieldDescriptor *field)
{
    g_autofree char *name = g_strjoin(".", type->short_name, field->name, NULL);
    if (schemas->for_requests)
        return g_strv_contains(required_in_requests, name);
    return field_is_list(field) || (field->type != PROTOBUF_C_TYPE_MESSAGE &&
                                    !field_is_choice(field) && !field_is_document(field));
}

static json_t *refer_to_message(struct schemas *schemas, const ProtobufCMessageDescriptor *type);

static json_t *list_of(json_t *items)
{
    return json_pack("{ss so}", "type", "array", "items", items);
}

static json_t *describe_enum(const ProtobufCEnumDescriptor *type)
{
    json_t *words = json_array();
    for (unsigned i = 0; i < type->n_values; i++)
        json_array_append_new(words, json_string(codec_enum_word(type, type->values[i].value)));
    return json_pack("{ss so}", "type", "string", "enum", words);
}

static json_t *describe_value(struct schemas *schemas, const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return refer_to_message(schemas, field->descriptor);
    case PROTOBUF_C_TYPE_ENUM:
        return describe_enum(field->descriptor);
    case PROTOBUF_C_TYPE_STRING:
        return json_pack("{ss}", "type", "string");
    case PROTOBUF_C_TYPE_BYTES:
        return json_pack("{ss ss}", "type", "string", "contentEncoding", "base64");
    case PROTOBUF_C_TYPE_BOOL:
        return json_pack("{ss}", "type", "boolean");
    case PROTOBUF_C_TYPE_SFIXED64:
        return json_pack("{s[ss] ss}", "type", "string", "null", "format", "date-time");
    case PROTOBUF_C_TYPE_UINT32:
        return json_pack("{ss si sI}", "type", "integer", "minimum", 0, "maximum",
                         (json_int_t)UINT32_MAX);
    default:
        return json_pack("{ss ss}", "type", "integer", "format", "int64");
    }
}

static json_t *describe_field(struct schemas *schemas, const ProtobufCFieldDescriptor *field)
{
    if (field->descriptor == &field__descriptor)
        return json_pack("{ss s{s[ss] s{ss}}}", "type", "object", "additionalProperties", "type",
                         "string", "array", "items", "type", "string");
    if (field_is_document(field))
        return json_pack("{ss}", "type", "object");
    json_t *value = describe_value(schemas, field);
    return field_is_list(field) ? list_of(value) : value;
}

/* Adds the message to `schemas` if it is not there yet. */
static json_t *refer_to_message(struct schemas *schemas, const ProtobufCMessageDescriptor *type)
{
    if (!json_object_get(schemas->messages, type->short_name)) {
        json_t *properties = json_object();
        json_t *required = json_array();
        json_object_set_new(schemas->messages, type->short_name,
                            json_pack("{ss sO* so so sb}", "type", "object", "description",
                                      comment_on(schemas, type, NULL), "properties", properties,
                                      "required", required, "additionalProperties", false));
        for (const ProtobufCFieldDescriptor *field = type->fields;
             field < type->fields + type->n_fields; field++) {
            json_t *property = describe_field(schemas, field);
            json_t *comment = comment_on(schemas, type, field);
            if (comment)
                json_object_set(property, "description", comment);
            json_object_set_new(properties, field->name, property);
            if (is_required(schemas, type, field))
                json_array_append_new(required, json_string(field->name));
        }
    }
    return json_pack("{ss+}", "$ref", "#/components/schemas/", type->short_name);
}

static json_t *describe_parameters(struct schemas *schemas, const struct route *route,
                                   bool in_query)
{
    json_t *parameters = json_array();
    for (const char *id = strchr(route->path, '{'); id; id = strchr(id, '{')) {
        id++;
        json_array_append_new(parameters,
                              json_pack("{ss% ss sb s{ss si si}}", "name", id, strcspn(id, "}"),
                                        "in", "path", "required", true, "schema", "type", "string",
                                        "minLength", 1, "maxLength", ID_MAX_BYTES));
    }
    for (unsigned i = 0; in_query && route->request && i < route->request->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &route->request->fields[i];
        json_t *schema = describe_field(schemas, field);
        if (field->type == PROTOBUF_C_TYPE_SFIXED64)
            json_object_set_new(schema, "type", json_string("string"));
        json_array_append_new(parameters,
                              json_pack("{ss ss sO* so}", "name", field->name, "in", "query",
                                        "description", comment_on(schemas, route->request, field),
                                        "schema", schema));
    }
    if (route->access & ACCESS_WRITE &&
        (route->result == &report__descriptor || route->form == FORM_EVENTS))
        json_array_append_new(
            parameters, json_pack("{ss ss ss s{ss}}", "name", "Idempotency-Key", "in", "header",
                                  "description", "The same request with the same key is done once.",
                                  "schema", "type", "string"));
    return parameters;
}

/* NULL for a route that takes none. */
static json_t *describe_body(struct schemas *schemas, const struct route *route)
{
    if (route->form == FORM_FOREIGN)
        return json_pack("{sb s{s{s{ss}}}}", "required", true, "content", MEDIA_JSON, "schema",
                         "type", "object");
    if (!route->request)
        return NULL;
    json_t *message = refer_to_message(schemas, route->request);
    if (route->form == FORM_MESSAGE)
        return json_pack("{s{s{so}}}", "content", MEDIA_JSON, "schema", message);
    return json_pack("{sb ss s{s{s{s[oo]}}}}", "required", true, "description",
                     "JSON lines are taken too.", "content", MEDIA_JSON, "schema", "oneOf", message,
                     list_of(json_incref(message)));
}

static json_t *describe_response(struct schemas *schemas, const char *words,
                                 const ProtobufCMessageDescriptor *type)
{
    return json_pack("{ss s{s{so}}}", "description", words, "content",
                     type == &problem__descriptor ? MEDIA_PROBLEM : MEDIA_JSON, "schema",
                     refer_to_message(schemas, type));
}

static json_t *describe_responses(struct schemas *schemas, const struct route *route)
{
    json_t *unfinished = NULL;
    if (route->result == &report__descriptor)
        unfinished = describe_response(
            schemas, "Kafka has it, and it is not finished: send the receipts to /v1/verdicts",
            route->result);
    json_t *done = describe_response(schemas, "Done", route->result);
    if (route->result == &run_page__descriptor)
        json_object_set_new(json_object_get(done, "content"), "text/csv", json_object());
    return json_pack("{so so* so so}", "200", done, "202", unfinished, "4XX",
                     describe_response(schemas, "Refused", &problem__descriptor), "503",
                     describe_response(schemas, "Try again later", &problem__descriptor));
}

static json_t *describe_route(struct schemas *schemas, const struct route *route)
{
    static const char *const callers[] = {
        [ACCESS_READ] = "For any token.",
        [ACCESS_WRITE] = "Not for a read-only token.",
        [ACCESS_OPERATOR] = "Not for a site's token.",
        [ACCESS_WRITE | ACCESS_OPERATOR] = "Not for a read-only token, nor a site's.",
    };
    bool in_query = strcmp(route->method, "GET") == 0;
    return json_pack("{ss ss ss so so* so}", "operationId", route->name, "summary", route->summary,
                     "description", callers[route->access], "parameters",
                     describe_parameters(schemas, route, in_query), "requestBody",
                     in_query ? NULL : describe_body(schemas, route), "responses",
                     describe_responses(schemas, route));
}

static json_t *describe_header(const char *name, const char *words)
{
    return json_pack("{ss ss sb ss s{ss}}", "name", name, "in", "header", "required", true,
                     "description", words, "schema", "type", "string");
}

/* A request that Rondo sends, signed as Standard Webhooks has it. */
static json_t *describe_webhook(const char *summary, json_t *body)
{
    json_t *headers = json_pack(
        "[ooo]", describe_header("webhook-id", "The same on every try. Drop repeats by it."),
        describe_header("webhook-timestamp", "When this try was sent, in seconds since 1970."),
        describe_header("webhook-signature", "v1,SIGNATURE for each secret, separated by spaces."));
    return json_pack("{s{ss s[] so s{sb s{s{so}}} s{s{ss}}}}", "post", "summary", summary,
                     "security", "parameters", headers, "requestBody", "required", true, "content",
                     MEDIA_JSON, "schema", body, "responses", "2XX", "description", "Taken");
}

static json_t *describe_webhooks(struct schemas *schemas)
{
    json_t *child = json_pack(
        "{ss s[sss] s{s{ss} s{ss ss} so}}", "type", "object", "required", "type", "timestamp",
        "data", "properties", "type", "const", "submission.due", "timestamp", "type", "string",
        "format", "date-time", "data", refer_to_message(schemas, &submission__descriptor));
    return json_pack("{so so}", "submission.due",
                     describe_webhook("Make a child entry, and answer with its entry_id", child),
                     "notification",
                     describe_webhook("Tell a site's owner of trouble or of coming runs",
                                      refer_to_message(schemas, &notification__descriptor)));
}

char *openapi_describe(void)
{
    json_t *paths = json_object();
    json_auto_t *comments = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(proto_files); i++)
        read_comments(comments, proto_files[i][1]);
    struct schemas *schemas = &(struct schemas){json_object(), comments, .for_requests = true};
    for (const struct route *route = routes; route->path; route++)
        if (route->request && strcmp(route->method, "GET") != 0)
            json_decref(refer_to_message(schemas, route->request));
    schemas->for_requests = false;
    for (const struct route *route = routes; route->path; route++) {
        if (!json_object_get(paths, route->path))
            json_object_set_new(paths, route->path, json_object());
        g_autofree char *method = g_ascii_strdown(route->method, -1);
        json_object_set_new(json_object_get(paths, route->path), method,
                            describe_route(schemas, route));
    }
    json_t *info = json_pack("{ss ss ss}", "title", "Rondo", "version", RONDO_VERSION,
                             "description", "Recurring form submissions.");
    json_t *components = json_pack("{s{s{ss ss}} so}", "securitySchemes", "token", "type", "http",
                                   "scheme", "bearer", "schemas", schemas->messages);
    json_auto_t *document = json_pack("{ss so s[{s[]}] so so so}", "openapi", "3.1.0", "info", info,
                                      "security", "token", "paths", paths, "webhooks",
                                      describe_webhooks(schemas), "components", components);
    return json_dumps(document, JSON_INDENT(1));
}
