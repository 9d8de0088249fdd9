#include "tests/unit/scheduler/shard_fixture.h"

#include "consumer/appliers.h"

/* A batch without records, which ends where the partition has been read to. */
static void add_batch(struct fixture *f, Appliers *appliers, struct partition *partition)
{
    g_autoptr(GPtrArray) partitions = g_ptr_array_new();
    g_ptr_array_add(partitions, partition);
    Batch *batch = batch_new();
    batch_close(batch, partitions);
    appliers_add(appliers, batch, 1U << f->shard);
}

static int64_t position_of(struct fixture *f, const struct partition *partition)
{
    g_autoptr(Txn) txn = begin(f);
    return partition_position(txn, partition);
}

static void a_batch_ends_where_it_was_closed_although_reading_goes_on(void **state)
{
    struct fixture *f = *state;
    Appliers *appliers = appliers_new(&f->settings, NULL);
    struct partition partition = {.name = "0", .reached = POSITION__INIT};
    for (int64_t offset = 10; offset <= 1000; offset += 10) {
        partition.reached.offset = offset;
        add_batch(f, appliers, &partition);
        partition.reached.offset = 5000;
    }

    assert_int_equal(appliers_finish(appliers, NULL), 0);
    assert_int_equal(position_of(f, &partition), 1000);
    appliers_free(appliers);
}

static void no_batch_is_applied_behind_one_that_has_failed(void **state)
{
    struct fixture *f = *state;
    Appliers *appliers = appliers_new(&f->settings, NULL);
    struct partition forgotten = {.name = "0", .reached = POSITION__INIT};
    struct partition sound = {.name = "1", .reached = POSITION__INIT};
    forgotten.stored[f->shard] = sound.reached.offset = 10;
    g_autoptr(GError) error = NULL;

    add_batch(f, appliers, &forgotten);
    add_batch(f, appliers, &sound);
    assert_int_equal(appliers_finish(appliers, &error), 1U << f->shard);
    assert_int_equal(error->code, ERROR_REBUILDING);
    assert_int_equal(position_of(f, &sound), 0);

    add_batch(f, appliers, &sound);
    assert_int_equal(appliers_finish(appliers, NULL), 0);
    assert_int_equal(position_of(f, &sound), 10);
    appliers_free(appliers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARD_TEST(a_batch_ends_where_it_was_closed_although_reading_goes_on),
        SHARD_TEST(no_batch_is_applied_behind_one_that_has_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
