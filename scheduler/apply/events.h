/* Applies a valid event to its site's shard, or reports why not. */
#pragma once

#include "scheduler/store/txn.h"

/* A record of the events topic. */
struct arrival {
    Event *event; /* NULL if it did not decode */
    int32_t partition;
    int64_t offset;
    int64_t published_ms; /* 0 if the record has no time */
    ProtobufCBinaryData key, payload;
    int64_t not_before_ms; /* the latest time of an action before it in its partition */
    bool is_stray;  /* it is not in its form's partition, and so may overtake the form's feeds */
    bool is_stored; /* it comes from a job or an entry that kept it, without key and payload */
};

/* An event whose id starts so is applied once, whatever its body, if it is of a kind with a
 * verdict. */
#define EVENT_ONCE_PREFIX "once-"

/* How long an event waits for the feed or entry that it needs, once all before it is applied. */
enum { EARLY_WAIT_MS = 3000 };

/* The entry that the event is about, or NULL. Those events are many, and get no verdict. */
const char *event_entry(const Event *event);

/* So that a batch is read in few exchanges: name its sites, call the first for every event, and
 * then the second. Each returns about how many bytes the event may add: by its form, and by its
 * series. */
size_t event_want_form(Txn *txn, const Event *event);
size_t event_want_rest(Txn *txn, const Event *event);

/* Returns false if it was rejected. The event must last until the commit. */
bool event_apply(Txn *txn, const struct arrival *arrival);

/* Publishes the cause on the rejected topic, and gives it as the verdict where one is kept. */
void event_reject(Txn *txn, const struct arrival *arrival, const char *code, const char *cause);

/* Does an action to its names from `first` up to `end`, and adds the effects to the verdict. */
void event_act_on_names(Txn *txn, const struct arrival *arrival, size_t first, size_t end,
                        Verdict *verdict);

/* Applies each of the entry's early events that has what it needs by now, or has waited until
 * `through_ms`. */
void event_apply_early(Txn *txn, const struct name *entry, int64_t through_ms);

/* Ends one of the verdict's open parts. After the last it is final, and its refusals are reported.
 * Returns false if it reported any. */
bool event_finish(Txn *txn, const struct arrival *arrival, Verdict *verdict);
