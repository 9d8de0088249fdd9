#include "tests/unit/scheduler/shard_fixture.h"

#include "scheduler/jobs/jobs.h"
#include "scheduler/store/job_queue.h"

static void add_job(struct fixture *f, const char *site)
{
    g_autoptr(Txn) txn = begin(f);
    job_add(txn, JOB_KIND_FOLLOW, site, "7", "");
    commit(txn);
}

static int64_t count_jobs(struct fixture *f)
{
    return reply_number(command(f, "HLEN", "job", NULL));
}

static void two_processes_may_add_a_job_in_the_same_millisecond(void **state)
{
    struct fixture *f = *state;
    f->store->known_ms[f->shard] = store_now_ms(f->store, f->shard) + 900;
    for (int process = 0; process < 2; process++) {
        f->store->stamp_us = 0;
        add_job(f, "acme");
    }
    assert_int_equal(count_jobs(f), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHARD_TEST(two_processes_may_add_a_job_in_the_same_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
