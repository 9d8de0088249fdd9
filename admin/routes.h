/* The API, listed once. The table drives dispatch, access, the reading of requests, and
 * /openapi.json. */
#pragma once

#include "admin/server.h"
#include "control/control.h"
#include "proto/ledger.pb-c.h"

enum access {
    ACCESS_READ = 0,
    ACCESS_WRITE = 1,    /* not for a read-only token */
    ACCESS_OPERATOR = 2, /* not for a site's token */
};

/* Each lane has its own threads and queue, so that one kind of call cannot hold up another. */
enum lane {
    LANE_STORE,  /* needs only Redis */
    LANE_EVENTS, /* waits for Kafka */
    LANE_SLOW,   /* waits for a consumer's verdict */
    LANE_TOPICS, /* reads a topic, or the ledger's copy of one */
    LANE_COUNT,
};

/* The ids that a path may hold, as {site} and so on. */
enum id { ID_SITE, ID_FORM, ID_FEED, ID_ENTRY, ID_POOL, ID_COUNT };

/* A call whose token is good, and may use the route. */
struct call {
    const struct route *route;
    const struct exchange *exchange;
    struct caller caller;
    TokenView *token;
    char *ids[ID_COUNT]; /* decoded and valid; empty if the path has none */
    void *request;
};

/* How a request arrives. */
enum form {
    FORM_MESSAGE, /* a GET's in the query string, any other's as JSON */
    FORM_EVENTS,  /* one, an array or lines, which the handler reads itself */
    FORM_FOREIGN, /* another product's JSON object, likewise */
};

struct route {
    const char *method, *path;
    const char *name, *summary;
    const ProtobufCMessageDescriptor *request, *result;
    /* Gives the result or a Problem, in the caller's arena; or NULL with an error. */
    void *(*handle)(const struct call *call, GError **error);
    enum access access;
    enum lane lane;
    enum form form;
};

/* It ends with an empty row. */
extern const struct route routes[];

/* The exchange's route; or NULL, having answered with 404 or 405. */
const struct route *route_find(struct exchange *exchange);

/* The routes as an OpenAPI document. The caller frees it. */
char *openapi_describe(void);

/* The threads that answer calls. Each has its own connections to Redis and Kafka. */
typedef struct lanes Lanes;

Lanes *lanes_new(const struct settings *settings, GError **error);

/* Every call must have had its reply. */
void lanes_free(Lanes *lanes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lanes, lanes_free)

/* A thread answers the call and replies. False, with the answer set, if the call has no token or
 * its lane is full. */
bool lanes_submit(Lanes *lanes, const struct route *route, struct exchange *exchange);
