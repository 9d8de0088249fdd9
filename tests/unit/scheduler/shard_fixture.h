/* One open shard on the Redis that RONDO_REDIS names, under a prefix of its own. */
#pragma once

#include "scheduler/store/claim.h"
#include "scheduler/store/txn.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct fixture {
    struct settings settings;
    Store *store;
    Arena *arena;
    unsigned shard; /* that of "acme"; every site of a test is put there */
};

int fixture_setup(void **state);
int fixture_teardown(void **state);

#define SHARD_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

Txn *begin(struct fixture *f);
void commit(Txn *txn);

/* Says that every event has been applied, which lets claims through for a moment. */
void catch_up(struct fixture *f);

/* A series in the transaction: active and due then, or paused if `target_ms` is 0. */
void put_series(Txn *txn, const char *name, int64_t target_ms);

/* Commits `count` series of the site, all due since 1970. */
void add_due(struct fixture *f, const char *site, unsigned count);

struct claim claim_up_to(struct fixture *f, unsigned limit);

/* The members of a sorted set, or of a set, in order and separated by spaces. */
const char *members(struct fixture *f, const char *key);

/* Runs a command on one of the shard's keys. The arguments end with NULL. */
const redisReply *command(struct fixture *f, const char *verb, const char *key,
                          ...) G_GNUC_NULL_TERMINATED;
