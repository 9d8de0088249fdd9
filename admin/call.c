/* Takes a call to the API from its token to its answer, on a thread of its route's lane. */
#include "admin/routes.h"

#include "control/tokens.h"
#include "proto/json.h"
#include "proto/validate.h"
#include "runtime/log.h"
#include "runtime/stop.h"

#include <string.h>

/* Room for the largest feed. Only batches of events may be larger. */
enum { MESSAGE_MAX_BYTES = 1024 * 1024 };

/* The token of an "Authorization: Bearer" header; or NULL, having answered with 401. */
static const char *call_token(struct exchange *exchange)
{
    static const char scheme[] = "Bearer ";
    const char *header = exchange->authorization;
    if (header && g_ascii_strncasecmp(header, scheme, strlen(scheme)) == 0)
        return header + strlen(scheme) + strspn(header + strlen(scheme), " ");
    exchange_refuse(exchange, 401,
                    "send the header \"Authorization: Bearer TOKEN\"; `rondo token create` makes "
                    "a token");
    return NULL;
}

static bool check_access(struct call *call, GError **error)
{
    const TokenView *token = call->token;
    call->caller.site = *token->site ? token->site : NULL;
    call->caller.by = arena_printf(call->caller.arena, "token %s", token->id);
    if (call->route->access & ACCESS_WRITE && token->read_only)
        return fail(error, ERROR_FORBIDDEN, "this token is read-only");
    return !(call->route->access & ACCESS_OPERATOR) ||
           caller_is_operator(&call->caller, "make this call", error);
}

static bool read_ids(struct call *call, GError **error)
{
    static const char *const names[ID_COUNT] = {"site", "form", "feed", "entry", "pool"};
    g_auto(GStrv) patterns = g_strsplit(call->route->path, "/", 0);
    g_auto(GStrv) parts = g_strsplit(call->exchange->path, "/", 0);
    for (size_t i = 0; patterns[i]; i++) {
        if (*patterns[i] != '{')
            continue;
        size_t id = 0;
        while (id < ID_COUNT - 1 && !g_str_has_prefix(patterns[i] + 1, names[id]))
            id++;
        g_autofree char *text = g_uri_unescape_string(parts[i], NULL);
        if (!text)
            return fail(error, ERROR_MALFORMED, "the %s is badly percent-encoded", names[id]);
        if (!validate_id(names[id], text, error))
            return false;
        call->ids[id] = arena_strdup(call->caller.arena, text);
    }
    return !*call->ids[ID_SITE] || caller_may_see(&call->caller, call->ids[ID_SITE], error);
}

/* A query string is read as the JSON object of its parameters. Empty ones count as absent. */
static bool query_to_json(const char *query, GString *json, GError **error)
{
    GUriParamsIter parameters;
    g_uri_params_iter_init(&parameters, query, -1, "&", G_URI_PARAMS_WWW_FORM);
    g_autoptr(GError) broken = NULL;
    g_string_append_c(json, '{');
    for (;;) {
        g_autofree char *name = NULL;
        g_autofree char *value = NULL;
        if (!g_uri_params_iter_next(&parameters, &name, &value, &broken))
            break;
        if (!*value)
            continue;
        if (json->len > 1)
            g_string_append_c(json, ',');
        json_write_text(json, name);
        g_string_append_c(json, ':');
        json_write_text(json, value);
    }
    g_string_append_c(json, '}');
    return !broken ||
           fail(error, ERROR_MALFORMED, "a query is name=value pairs in percent-encoded UTF-8");
}

/* A query string on a POST is refused, as ignoring ?dry_run=true would run the action for real. */
static bool read_request(struct call *call, GError **error)
{
    const struct route *route = call->route;
    const struct exchange *exchange = call->exchange;
    bool in_query = strcmp(route->method, "GET") == 0;
    if (*exchange->query && !(in_query && route->request))
        return fail(error, ERROR_INVALID, "this call takes no query string");
    if (route->form != FORM_MESSAGE)
        return true;
    if (exchange->body_size > MESSAGE_MAX_BYTES)
        return fail(error, ERROR_TOO_LARGE, "this call's body is at most %d KiB",
                    MESSAGE_MAX_BYTES / 1024);

    g_autoptr(GString) json = g_string_new(NULL);
    if (!in_query && exchange->body_size > 0)
        g_string_append_len(json, exchange->body, (gssize)exchange->body_size);
    else if (!query_to_json(exchange->query, json, error))
        return false;
    const ProtobufCMessageDescriptor *type = route->request ? route->request : &nothing__descriptor;
    call->request = json_read(call->caller.arena, type, json->str, json->len, error);
    return call->request;
}

/* The whole request counts, so a key that is used again for something else hides nothing. */
static bool read_idempotency_key(struct call *call, GError **error)
{
    enum { KEY_MAX_BYTES = 255, ID_DIGITS = 32 };
    const struct exchange *exchange = call->exchange;
    const char *key = exchange->idempotency_key;
    if (!key)
        return true;
    if (!*key || strlen(key) > KEY_MAX_BYTES)
        return fail(error, ERROR_INVALID, "Idempotency-Key must have 1 to %d bytes", KEY_MAX_BYTES);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    const char *texts[] = {key, call->route->method, exchange->path};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_checksum_update(sum, (const guchar *)texts[i], (gssize)strlen(texts[i]) + 1);
    g_checksum_update(sum, (const guchar *)exchange->body, (gssize)exchange->body_size);
    call->caller.request_id =
        arena_strndup(call->caller.arena, g_checksum_get_string(sum), ID_DIGITS);
    return true;
}

static int status_of_result(const ProtobufCMessage *result)
{
    if (result->descriptor == &problem__descriptor)
        return (int)((const Problem *)result)->status;
    if (result->descriptor != &report__descriptor)
        return 200;
    const Report *report = (const Report *)result;
    return report->stage == STAGE_FINISHED || report->n_receipts == 0 ? 200 : 202;
}

/* Says which server it is, without its address. Tokens are looked up in Redis. */
static const char *unavailable_in_words(const struct call *call, const GError *error)
{
    if (error_is(error, ERROR_REBUILDING))
        return "Redis is being checked against Kafka: try again";
    if (!call->token)
        return "Redis does not answer: try again";
    if (strstr(error->message, "PostgreSQL") || strstr(error->message, "ledger"))
        return "the ledger cannot serve this now: try again";
    return strstr(error->message, "Redis") ? "Redis cannot serve this now: try again"
                                           : "Kafka cannot serve this now: try again";
}

/* A 5xx error's message may name servers and other sites, so only the operator sees it. */
static void answer_error(const struct call *call, struct exchange *exchange, const GError *error)
{
    int status = status_of_error(error);
    const char *detail = error->message;
    if (!call->token && status < 500) {
        status = 401;
        detail = "the token is unknown, expired or revoked";
    }
    if (status == 500)
        log_error("admin: %s %s: %s", call->route->method, call->route->path, detail);
    if (status >= 500 && (!call->token || call->caller.site))
        detail = status == 503 ? unavailable_in_words(call, error)
                               : "the call failed; the operator's log says why";
    exchange_refuse(exchange, status, detail);
}

/* How many calls of each site a lane is running. */
struct callers {
    GMutex lock;
    GHashTable *by_site;
};

/* Returns the site's new count. */
static int callers_add(struct callers *callers, const char *site, int change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&callers->lock);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(callers->by_site, site)) + change;
    if (count)
        g_hash_table_insert(callers->by_site, g_strdup(site), GINT_TO_POINTER(count));
    else
        g_hash_table_remove(callers->by_site, site);
    return count;
}

/* What a call may take of its lane. */
struct allowance {
    struct callers *callers;
    int calls; /* at once, with the tokens of one site */
    int64_t wait_ms;
};

static const ProtobufCMessage *handle(const struct call *call, struct allowance allowance,
                                      GError **error)
{
    const char *site = call->caller.site;
    if (!site)
        return call->route->handle(call, error);
    const ProtobufCMessage *result = NULL;
    if (callers_add(allowance.callers, site, 1) > allowance.calls)
        fail(error, ERROR_QUOTA, "this site has too many calls of this kind running: try again");
    else
        result = call->route->handle(call, error);
    callers_add(allowance.callers, site, -1);
    return result;
}

static void call_answer(Control *control, const struct route *route, struct exchange *exchange,
                        struct allowance allowance)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    struct call call = {
        .route = route,
        .exchange = exchange,
        .caller = {control, arena, .patience_ms = allowance.wait_ms, .stay_ms = allowance.wait_ms},
        .token = tokens_look_up(control, arena, call_token(exchange), &error),
        .ids = {"", "", "", "", ""},
    };
    const ProtobufCMessage *result = NULL;
    if (call.token && check_access(&call, &error) && read_ids(&call, &error) &&
        read_request(&call, &error) && read_idempotency_key(&call, &error))
        result = handle(&call, allowance, &error);
    const Download *file = (const Download *)result;
    if (result && result->descriptor == &download__descriptor)
        exchange_answer_text(exchange, 200, file->media_type, file->text);
    else if (result)
        exchange_answer(exchange, status_of_result(result), result);
    else
        answer_error(&call, exchange, error);
}

enum {
    LANE_THREADS = 4,
    LANE_QUEUE = 120,
    LANE_CROWDED = 16, /* queued calls */
    /* A call that has been queued this long is not begun: its client may have given up. */
    QUEUE_WAIT_US = 5 * G_USEC_PER_SEC,
    VERDICT_WAIT_MS = 3000,
    CROWDED_VERDICT_WAIT_MS = 25,
};

G_STATIC_ASSERT((LANE_THREADS + LANE_QUEUE) * LANE_COUNT < CONNECTIONS_MAX);

struct lanes {
    GThreadPool *threads[LANE_COUNT];
    GAsyncQueue *idle_controls[LANE_COUNT];
    struct callers callers[LANE_COUNT];
};

struct task {
    const struct route *route;
    struct exchange *exchange;
    int64_t queued_us;
};

static void refuse_as_busy(struct exchange *exchange)
{
    exchange_refuse(exchange, 503, "too many calls of this kind are waiting: try again");
}

/* While other calls are queued, a call answers 202 early, and its client polls instead. */
static int64_t verdict_wait_ms(const Lanes *lanes, enum lane lane)
{
    if (lane != LANE_SLOW)
        return 0;
    return g_thread_pool_unprocessed(lanes->threads[lane]) ? CROWDED_VERDICT_WAIT_MS
                                                           : VERDICT_WAIT_MS;
}

/* One site must not take all of a lane's threads while others wait. Events are never refused for
 * that, since some senders do not try again. */
static int calls_of_one_site(const Lanes *lanes, enum lane lane)
{
    if (lane == LANE_TOPICS)
        return 1;
    bool is_crowded = g_thread_pool_unprocessed(lanes->threads[lane]) >= LANE_CROWDED;
    return is_crowded && lane != LANE_EVENTS ? LANE_THREADS / 2 : LANE_THREADS;
}

static void run_task(void *queued, void *data)
{
    g_autofree struct task *task = queued;
    Lanes *lanes = data;
    enum lane lane = task->route->lane;
    GAsyncQueue *idle_controls = lanes->idle_controls[lane];
    if (stop_requested() || g_get_monotonic_time() - task->queued_us > QUEUE_WAIT_US) {
        refuse_as_busy(task->exchange);
    } else {
        Control *control = g_async_queue_pop(idle_controls);
        call_answer(control, task->route, task->exchange,
                    (struct allowance){&lanes->callers[lane], calls_of_one_site(lanes, lane),
                                       verdict_wait_ms(lanes, lane)});
        /* The last used goes first, so a quiet process keeps few connections. */
        g_async_queue_push_front(idle_controls, control);
    }
    server_reply(task->exchange);
}

static void free_control(void *control)
{
    control_free(control);
}

Lanes *lanes_new(const struct settings *settings, GError **error)
{
    g_autoptr(Lanes) lanes = g_new0(Lanes, 1);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        GAsyncQueue *controls = g_async_queue_new_full(free_control);
        lanes->idle_controls[lane] = controls;
        g_mutex_init(&lanes->callers[lane].lock);
        lanes->callers[lane].by_site = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        lanes->threads[lane] = g_thread_pool_new(run_task, lanes, LANE_THREADS, true, NULL);
        for (int i = 0; i < LANE_THREADS; i++) {
            Control *control = control_new(settings, error);
            if (!control)
                return NULL;
            g_async_queue_push(controls, control);
        }
    }
    return g_steal_pointer(&lanes);
}

void lanes_free(Lanes *lanes)
{
    for (int lane = 0; lane < LANE_COUNT && lanes->threads[lane]; lane++) {
        g_thread_pool_free(lanes->threads[lane], false, true);
        g_async_queue_unref(lanes->idle_controls[lane]);
        g_mutex_clear(&lanes->callers[lane].lock);
        g_hash_table_unref(lanes->callers[lane].by_site);
    }
    g_free(lanes);
}

bool lanes_submit(Lanes *lanes, const struct route *route, struct exchange *exchange)
{
    GThreadPool *lane = lanes->threads[route->lane];
    if (!call_token(exchange))
        return false;
    if (g_thread_pool_unprocessed(lane) >= LANE_QUEUE) {
        refuse_as_busy(exchange);
        return false;
    }
    struct task task = {route, exchange, g_get_monotonic_time()};
    g_thread_pool_push(lane, g_memdup2(&task, sizeof task), NULL);
    return true;
}
