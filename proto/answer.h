/* What a worker asks of a destination, and what it answers. The sinks and the rules of an attempt
 * both speak in these terms. */
#pragma once

#include "proto/feed.pb-c.h"
#include "runtime/arena.h"

#include <stdbool.h>

enum sink_request_kind {
    SINK_SEND,        /* makes the child */
    SINK_FIND_CHILD,  /* asks whether the occurrence has made one */
    SINK_READ_PARENT, /* gets the parent's current values */
    SINK_NOTE,        /* notes the attempt on the parent, and on the child if there is one */
    SINK_NOTHING,
};

enum answer_class {
    ANSWER_SUCCESS,
    ANSWER_ABSENT,    /* no such child; or the parent is gone for good */
    ANSWER_UNFIT,     /* the child was found, but does not count, as when it was filed as spam */
    ANSWER_REFUSAL,   /* asking again will not help */
    ANSWER_LATER,     /* this series cannot run until someone changes something on the site */
    ANSWER_SITE_DOWN, /* nothing on this site can work now */
    ANSWER_ERROR,     /* worth another try */
};

/* Every reason for a failure, a skip or a hold, other than an HTTP status such as http_422: its
 * name, the code in events and records, its class as an answer, and its meaning in words. */
/* clang-format off */
#define REASONS(X) \
    X(NONE, "", SUCCESS, "") \
    X(NO_CONNECTION, "no_connection", SITE_DOWN, "the site could not be reached") \
    X(BAD_CERTIFICATE, "bad_certificate", SITE_DOWN, "the site's certificate is not trusted") \
    X(BAD_DESTINATION, "bad_destination", SITE_DOWN, "the site's destination or secret cannot be used") \
    X(KAFKA_UNAVAILABLE, "kafka_unavailable", SITE_DOWN, "Kafka did not take the child") \
    X(TIMEOUT, "timeout", ERROR, "the site did not answer in time") \
    X(CONNECTION_LOST, "connection_lost", ERROR, "the connection broke before the site answered") \
    X(ANSWER_TOO_LARGE, "answer_too_large", ERROR, "the site's answer was too large") \
    X(UNSUPPORTED, "unsupported", REFUSAL, "the destination cannot do that") \
    /* Rondo's own. */ \
    X(TOO_LARGE, "too_large", REFUSAL, "the child would be too large") \
    X(NO_VALUES, "no_values", REFUSAL, "the parent's values are missing") \
    X(UNKNOWN, "unknown", REFUSAL, "it is not known whether the site made the child") \
    X(INTERRUPTED, "interrupted", REFUSAL, "the attempt was interrupted, and made no child") \
    X(CONDITION, "condition", REFUSAL, "the values did not pass the feed's run condition") \
    X(MISSED, "missed", REFUSAL, "it was too late, and the feed skips missed runs") \
    X(SKIP, "skip", REFUSAL, "the slot was used up without submitting") \
    X(DISMISSED, "dismissed", REFUSAL, "someone gave the run up") \
    /* Gravity Forms. */ \
    X(API_OFF, "api_off", SITE_DOWN, "the site's REST API is off") \
    X(UPGRADING, "upgrading", SITE_DOWN, "the site is being upgraded") \
    X(BAD_KEY, "bad_key", SITE_DOWN, "the site does not accept Rondo's key") \
    X(NOT_GRAVITY_FORMS, "not_gravity_forms", SITE_DOWN, "the site does not answer as Gravity Forms") \
    X(SITE_MOVED, "site_moved", SITE_DOWN, "the site's address has changed, so it may be a copy") \
    X(FORM_TRASHED, "form_trashed", LATER, "the form is in the trash") \
    X(FEED_OFF, "feed_off", LATER, "the feed is off or deleted on the site") \
    X(FEEDS_UNSURE, "feeds_unsure", SUCCESS, "it was found after an error, so its feeds and notifications may not have run") \
    X(INCOMPLETE, "incomplete", UNFIT, "the site saved the child without its values") \
    X(BAD_ANSWER, "bad_answer", ERROR, "the site's answer could not be read") \
    X(FORM_ERROR, "form_error", ERROR, "the site met an error in the form") \
    X(FILE_UNAVAILABLE, "file_unavailable", ERROR, "one of the parent's files could not be fetched") \
    X(FORM_NOT_FOUND, "form_not_found", REFUSAL, "the site no longer has the form") \
    X(FORM_CLOSED, "form_closed", REFUSAL, "the form takes no entries at present") \
    X(BUTTON_HIDDEN, "button_hidden", REFUSAL, "the form hides its submit button for these values") \
    X(NO_FIELDS, "no_fields", REFUSAL, "the form has no fields") \
    X(VALIDATION, "validation", REFUSAL, "the form did not accept the values") \
    X(SPAM, "spam", REFUSAL, "the site took it for spam") \
    X(NOT_SAVED, "not_saved", REFUSAL, "the form stopped before its last page") \
    X(CANNOT_REPLAY, "cannot_replay", REFUSAL, "one of the values cannot be submitted again") \
    X(CANNOT_SEARCH, "cannot_search", REFUSAL, "the site cannot be searched for the child") \
    X(WRONG_FORM, "wrong_form", REFUSAL, "the parent belongs to another form") \
    X(BAD_ID, "bad_id", REFUSAL, "the form's or the entry's id is not a number")
/* clang-format on */

#define REASON_NAME(name, code, class, words) REASON_##name,
enum reason { REASONS(REASON_NAME) };
#undef REASON_NAME

char *reason_code(enum reason reason);

/* Takes any code, such as http_422 or one from a newer release. */
char *reason_words(Arena *arena, const char *code);

/* No text is NULL. */
struct answer {
    enum answer_class class;
    bool site_wide;          /* "site down" that cannot be the fault of one series */
    bool possibly_sent;      /* a send that failed, but may have made the child */
    bool on_old_connection;  /* a kept connection broke, perhaps only because it had been idle */
    bool is_settled;         /* an absent child that no earlier request can still make */
    const char *reason;      /* a code, fit for events and metrics */
    const char *detail;      /* up to 500 bytes of valid UTF-8, which may echo form values */
    const char *child_entry; /* a valid id, or "" */
    int64_t retry_after_ms;  /* a duration; 0 if the site named none */
    Field **values;          /* of a parent that was read */
    size_t n_values;
};

/* `detail` may be any bytes: it is copied, mended and cut to size. */
struct answer answer_new(Arena *arena, enum reason reason, const char *detail);

/* What an HTTP status means. `possibly_sent` is set as if the request had been a send. */
struct answer answer_of_status(Arena *arena, int status, const char *body);

#define ANSWER_OF_CLASS(its_class)                                                                 \
    ((struct answer){its_class, .reason = "", .detail = "", .child_entry = ""})
