/* The parts of `rondo dev`: throw-away servers, and the sample. */
#pragma once

#include "runtime/error.h"
#include "runtime/settings.h"

/* A redis-server that keeps nothing on disk, listens on a socket in a private folder, and ends
 * when this process does, however that happens. Start it from the main thread. */
typedef struct dev_redis DevRedis;

DevRedis *dev_redis_start(GError **error);
const char *dev_redis_address(const DevRedis *redis);
void dev_redis_stop(DevRedis *redis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DevRedis, dev_redis_stop)

/* librdkafka's built-in broker on loopback, with Rondo's topics. */
typedef struct dev_broker DevBroker;

DevBroker *dev_broker_start(const struct settings *settings, GError **error);
const char *dev_broker_address(const DevBroker *broker);
void dev_broker_stop(DevBroker *broker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DevBroker, dev_broker_stop)

/* A webhook on loopback that plays the sample sites. It refuses a child whose field "card" is
 * "expired", and takes all others. */
typedef struct dev_receiver DevReceiver;

DevReceiver *dev_receiver_start(GError **error);
const char *dev_receiver_url(const DevReceiver *receiver);
void dev_receiver_stop(DevReceiver *receiver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DevReceiver, dev_receiver_stop)

/* Publishes the events of cli/sample/, moved in time so that the first are due in seconds. */
bool dev_send_sample(const struct settings *settings, GError **error);
