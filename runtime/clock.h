/* The time with which this process stamps events and Kafka records.
 *
 * Kafka refuses a record that is stamped too far ahead. So a process whose clock is ahead of
 * Redis's goes by Redis's, once it has read that. Any thread may call. */
#pragma once

#include <stdint.h>

int64_t clock_now_ms(void);

/* Notes what Redis's clock has just said. */
void clock_compare(int64_t redis_ms);
