#include "admin/routes.h"
#include "proto/codec.h"
#include "proto/walk.h"

#include <jansson.h>
#include <string.h>

static json_t *refer_to_message(json_t *schemas, const ProtobufCMessageDescriptor *type);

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

static json_t *describe_value(json_t *schemas, const ProtobufCFieldDescriptor *field)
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

static json_t *describe_field(json_t *schemas, const ProtobufCFieldDescriptor *field)
{
    if (field->descriptor == &field__descriptor)
        return json_pack("{ss s{s[ss] s{ss}}}", "type", "object", "additionalProperties", "type",
                         "string", "array", "items", "type", "string");
    json_t *value = describe_value(schemas, field);
    return field_is_list(field) ? list_of(value) : value;
}

/* Adds the message to `schemas` if it is not there yet. */
static json_t *refer_to_message(json_t *schemas, const ProtobufCMessageDescriptor *type)
{
    if (!json_object_get(schemas, type->short_name)) {
        json_t *properties = json_object();
        json_object_set_new(schemas, type->short_name,
                            json_pack("{ss so sb}", "type", "object", "properties", properties,
                                      "additionalProperties", false));
        for (unsigned i = 0; i < type->n_fields; i++)
            json_object_set_new(properties, type->fields[i].name,
                                describe_field(schemas, &type->fields[i]));
    }
    return json_pack("{ss+}", "$ref", "#/components/schemas/", type->short_name);
}

static json_t *describe_parameters(json_t *schemas, const struct route *route, bool in_query)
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
        json_array_append_new(parameters, json_pack("{ss ss so}", "name", field->name, "in",
                                                    "query", "schema", schema));
    }
    return parameters;
}

/* NULL for a route that takes none. */
static json_t *describe_body(json_t *schemas, const struct route *route)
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

static json_t *describe_response(json_t *schemas, const char *words,
                                 const ProtobufCMessageDescriptor *type)
{
    return json_pack("{ss s{s{so}}}", "description", words, "content",
                     type == &problem__descriptor ? MEDIA_PROBLEM : MEDIA_JSON, "schema",
                     refer_to_message(schemas, type));
}

static json_t *describe_responses(json_t *schemas, const struct route *route)
{
    json_t *unfinished = NULL;
    if (route->result == &report__descriptor)
        unfinished = describe_response(
            schemas, "Kafka has it, and it is not finished: send the receipts to /v1/verdicts",
            route->result);
    return json_pack("{so so* so so}", "200", describe_response(schemas, "Done", route->result),
                     "202", unfinished, "4XX",
                     describe_response(schemas, "Refused", &problem__descriptor), "503",
                     describe_response(schemas, "Try again later", &problem__descriptor));
}

static json_t *describe_route(json_t *schemas, const struct route *route)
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

char *openapi_describe(void)
{
    json_t *paths = json_object();
    json_t *schemas = json_object();
    for (const struct route *route = routes; route->path; route++) {
        if (!json_object_get(paths, route->path))
            json_object_set_new(paths, route->path, json_object());
        g_autofree char *method = g_ascii_strdown(route->method, -1);
        json_object_set_new(json_object_get(paths, route->path), method,
                            describe_route(schemas, route));
    }
    json_t *info = json_pack("{ss ss ss}", "title", "Rondo", "version", RONDO_VERSION,
                             "description", "Rondo's protobuf schemas explain each field.");
    json_t *components = json_pack("{s{s{ss ss}} so}", "securitySchemes", "token", "type", "http",
                                   "scheme", "bearer", "schemas", schemas);
    json_auto_t *document =
        json_pack("{ss so s[{s[]}] so so}", "openapi", "3.1.0", "info", info, "security", "token",
                  "paths", paths, "components", components);
    return json_dumps(document, JSON_INDENT(1));
}
