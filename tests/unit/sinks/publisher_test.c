/* The publisher, read back through the reader, on the Kafka that RONDO_KAFKA names. */
#include "runtime/reader.h"
#include "sinks/publisher.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { PATIENCE_MS = 60000 };

static struct settings settings = {.kafka_properties = (const char *const[]){NULL},
                                   .partitions = 3};

static void delete_topic(enum topic topic)
{
    g_autoptr(KafkaClient) client =
        kafka_open(RD_KAFKA_PRODUCER, kafka_configure(&settings, NULL, NULL), NULL);
    g_autofree char *name = kafka_topic_name(&settings, topic);
    rd_kafka_DeleteTopic_t *request = rd_kafka_DeleteTopic_new(name);
    rd_kafka_queue_t *answers = rd_kafka_queue_new(client);
    rd_kafka_DeleteTopics(client, &request, 1, NULL, answers);
    rd_kafka_event_destroy(rd_kafka_queue_poll(answers, -1));
    rd_kafka_queue_destroy(answers);
    rd_kafka_DeleteTopic_destroy(request);
    for (int ms = 0; kafka_partition_count(client, name, NULL) > 0; ms += 10) {
        assert_true(ms < PATIENCE_MS);
        g_usleep(10000);
    }
}

static void add_number(Publisher *publisher, enum topic topic, int partition, int number)
{
    publisher_add(publisher,
                  &(struct publication){topic, partition, "k", 1, &number, sizeof number});
}

static const rd_kafka_message_t *next_record(Reader *reader)
{
    const rd_kafka_message_t *record = reader_next(reader, PATIENCE_MS, NULL);
    assert_non_null(record);
    return record;
}

static void assert_numbers(Reader *reader, int partition, int64_t offset, int first, int last)
{
    assert_true(reader_seek(reader, partition, offset, false, NULL));
    for (int number = first; number <= last; number++)
        assert_memory_equal(next_record(reader)->payload, &number, sizeof number);
    assert_true(reader_done(reader));
}

static void more_than_the_queues_hold_arrives_once_and_in_order(G_GNUC_UNUSED void **state)
{
    enum { COUNT = 60000 };
    g_autoptr(Publisher) publisher = publisher_new(&settings, PATIENCE_MS, NULL);
    for (int number = 0; number < COUNT; number++)
        add_number(publisher, TOPIC_STATE, 4, number);
    assert_true(publisher_flush(publisher, NULL));
    assert_int_equal(publisher_state_offset(publisher, 4), COUNT);
    assert_int_equal(publisher_state_offset(publisher, 0), 0);

    g_autoptr(Reader) reader = reader_new(&settings, TOPIC_STATE, NULL);
    int64_t low = -1;
    int64_t high = -1;
    assert_true(reader_bounds(reader, 1, &low, &high, NULL));
    assert_int_equal(low, 0);
    assert_int_equal(high, COUNT);
    assert_numbers(reader, READER_ALL_PARTITIONS, RD_KAFKA_OFFSET_BEGINNING, 0, COUNT - 1);

    /* A stretch that is left half read leaves nothing behind for the next. */
    assert_true(reader_seek(reader, 1, 0, false, NULL));
    next_record(reader);
    assert_numbers(reader, 1, COUNT - 2, COUNT - 2, COUNT - 1);
}

static void a_tombstone_keeps_its_key_and_time(G_GNUC_UNUSED void **state)
{
    g_autoptr(Publisher) publisher = publisher_new(&settings, PATIENCE_MS, NULL);
    int64_t time_ms = g_get_real_time() / 1000 - 3600000;
    publisher_add(publisher,
                  &(struct publication){TOPIC_SERIES, PARTITION_BY_KEY, "k", 1, NULL, 0, time_ms});
    assert_true(publisher_flush(publisher, NULL));

    g_autoptr(Reader) reader = reader_new(&settings, TOPIC_SERIES, NULL);
    assert_true(reader_seek(reader, READER_ALL_PARTITIONS, RD_KAFKA_OFFSET_BEGINNING, true, NULL));
    const rd_kafka_message_t *record = next_record(reader);
    assert_null(record->payload);
    assert_memory_equal(record->key, "k", 1);
    assert_int_equal(rd_kafka_message_timestamp(record, NULL), time_ms);
}

static void a_record_of_900_kib_fits_and_none_overtakes_one_too_large(G_GNUC_UNUSED void **state)
{
    enum { FITS = 900 * 1024, TOO_LARGE = 2 * FITS };
    g_autofree char *noise = g_malloc(TOO_LARGE);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < TOO_LARGE; i++)
        noise[i] = (char)g_rand_int(random);
    g_autoptr(Publisher) publisher = publisher_new(&settings, PATIENCE_MS, NULL);
    publisher_add(publisher, &(struct publication){TOPIC_REJECTED, 0, "k", 1, noise, TOO_LARGE});
    add_number(publisher, TOPIC_REJECTED, 0, 1);
    g_autoptr(GError) error = NULL;
    assert_false(publisher_flush(publisher, &error));
    assert_true(error_is(error, ERROR_TOO_LARGE));

    publisher_add(publisher, &(struct publication){TOPIC_REJECTED, 0, "k", 1, noise, FITS});
    assert_true(publisher_flush(publisher, NULL));
    g_autoptr(Reader) reader = reader_new(&settings, TOPIC_REJECTED, NULL);
    assert_true(reader_seek(reader, 0, RD_KAFKA_OFFSET_BEGINNING, false, NULL));
    assert_int_equal(next_record(reader)->len, FITS);
}

static void a_vanished_topic_fails_the_flush_until_it_is_back(G_GNUC_UNUSED void **state)
{
    g_autoptr(Publisher) publisher = publisher_new(&settings, 3000, NULL);
    add_number(publisher, TOPIC_ATTEMPTS, 0, 1);
    assert_true(publisher_flush(publisher, NULL));

    delete_topic(TOPIC_ATTEMPTS);
    add_number(publisher, TOPIC_ATTEMPTS, 0, 2);
    g_autoptr(GError) error = NULL;
    assert_false(publisher_flush(publisher, &error));
    assert_true(error_is_passing(error));

    assert_true(kafka_ensure_topics(&settings, NULL));
    add_number(publisher, TOPIC_ATTEMPTS, 0, 3);
    assert_true(publisher_flush(publisher, NULL));
    g_autoptr(Reader) reader = reader_new(&settings, TOPIC_ATTEMPTS, NULL);
    assert_numbers(reader, 0, RD_KAFKA_OFFSET_BEGINNING, 3, 3);
}

static int set_up(G_GNUC_UNUSED void **state)
{
    static char prefix[32];
    g_snprintf(prefix, sizeof prefix, "test%08x", g_random_int());
    settings.prefix = prefix;
    settings.kafka = g_getenv("RONDO_KAFKA");
    if (!settings.kafka)
        print_error("RONDO_KAFKA is not set: see scripts/services\n");
    return settings.kafka && kafka_ensure_topics(&settings, NULL) ? 0 : -1;
}

static int tear_down(G_GNUC_UNUSED void **state)
{
    for (int topic = 0; settings.kafka && topic < TOPIC_COUNT; topic++)
        delete_topic(topic);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_than_the_queues_hold_arrives_once_and_in_order),
        cmocka_unit_test(a_tombstone_keeps_its_key_and_time),
        cmocka_unit_test(a_record_of_900_kib_fits_and_none_overtakes_one_too_large),
        cmocka_unit_test(a_vanished_topic_fails_the_flush_until_it_is_back),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
