/* Gathers arguments by verb and key, so that a batch of records costs a few long commands. */
#pragma once

#include "runtime/arena.h"
#include "scheduler/store/keys.h"

/* Even, so that no pair is split, and well below what Lua can unpack. */
enum { BULK_MAX_ARGUMENTS = 1000 };

struct argument {
    const void *bytes;
    size_t size;
    void *tag; /* the caller's */
};

struct bulk {
    const char *verb;
    const char *key; /* without the shard's start */
    struct argument *arguments;
    size_t count, capacity;
    struct bulk *next;
};

/* Start from {.arena = ...}. Its bulks are in the order in which they were begun. */
struct bulks {
    Arena *arena;
    struct bulk *first, *last;
    GHashTable *open;
};

void bulks_clear(struct bulks *bulks);
typedef struct bulks Bulks;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bulks, bulks_clear)

/* A command with room for a pair of arguments. `verb` and `key` must last; likewise below. */
struct bulk *bulks_find(struct bulks *bulks, const char *verb, const char *key);

/* A command of its own, whatever others there are. */
struct bulk *bulks_begin(struct bulks *bulks, const char *verb, const char *key);

struct argument *bulk_add(struct bulks *bulks, struct bulk *bulk, const void *bytes, size_t size);
struct argument *bulk_add_text(struct bulks *bulks, struct bulk *bulk, const char *text);
void bulk_add_number(struct bulks *bulks, struct bulk *bulk, int64_t number);

/* Adds the key and the arguments to the command being queued. */
void bulk_queue(const struct bulk *bulk, Store *store, unsigned shard);
