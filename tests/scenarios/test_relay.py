"""What Kafka refuses of one site stops no other, and `restore` undoes nothing that waits for it."""

from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from harness import events, schema, wait_for


def set_record_limit(stack, topic, size):
    limit = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", f"{stack.prefix}.{topic}", incremental_configs=[limit])
    admin = AdminClient({"bootstrap.servers": stack.settings["kafka"]})
    admin.incremental_alter_configs([resource])[resource].result()

    def has_spread():
        [described] = admin.describe_configs([ConfigResource("topic", resource.name)]).values()
        return described.result()["max.message.bytes"].value == str(size)

    wait_for(has_spread, "the new limit")


def test_a_record_that_kafka_refuses_is_reported_and_offered_again_by_the_sweep(stack):
    stack.cli("restore")
    set_record_limit(stack, "state", 20_000)
    stack.run("-X", "compression.codec=none")
    large = events.entry_submitted("large", {"1": "x" * 100_000})

    stack.send(events.feed_saved(), events.entry_submitted("a"), large, events.entry_submitted("b"))

    rejection = stack.topic("rejected").wait()[0]
    assert rejection.code == "too_large"
    assert "parent/acme/7/large" in rejection.cause
    assert "max.message.bytes" in rejection.cause
    stack.topic("attempts").wait(3)

    def published():
        return {record.key().rpartition(b"parent/")[2] for record in stack.topic("state").records()}

    wait_for(lambda: {b"acme/7/a", b"acme/7/b"} <= published(), "the other records")
    set_record_limit(stack, "state", 1_000_000)
    stack.redis().hset(stack.key("form/acme").replace("form/acme", "meta"), "sweep_ms", 1)
    wait_for(lambda: b"acme/7/large" in published(), "the large record")


def test_a_rejection_stays_small_whatever_its_cause_quotes(site):
    field = "é" * 500
    schedule = {"anchor_field": field}
    site.send(*(events.feed_saved(str(number), schedule=schedule) for number in range(60)))

    site.send(events.entry_submitted(values={field: "no date", "1": "x" * 520_000}))

    [rejection] = site.published("rejected")
    assert rejection.entry == "101"
    assert rejection.cause.endswith("...")
    assert len(rejection.cause) < 1100


def test_restore_leaves_alone_what_the_outbox_has_yet_to_publish(stack):
    stack.settings["partitions"] = 1
    process = stack.run()
    stack.send(events.feed_saved(), events.entry_due_later("new"), events.entry_due_later("gone"))
    stack.series("acme/7/3/gone")
    process.stop()
    redis, table = stack.redis(), stack.key("series/acme/7/3")
    key = table.partition("{")[2].replace("}", "")
    # One series was removed and has started again. The other has just been removed.
    stack.topic("state").produce([(f"{key}/new", None)])
    waiting = [
        schema.Outgoing(key=f"{key}/new".encode(), value=redis.hget(table, "new")),
        schema.Outgoing(key=f"{key}/gone".encode()),
    ]
    redis.hdel(table, "gone")
    outbox = table.replace("series/acme/7/3", "outbox")
    redis.xadd(outbox, {"e": schema.OutboxEntry(records=waiting).SerializeToString()})

    stack.cli("restore")

    assert redis.hkeys(table) == [b"new"]
