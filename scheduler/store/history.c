/* The entries follow one another, newest first. Each begins with a varint: twice its size, plus one
 * for a change. A change is then its encoded message.
 *
 * An attempt is mostly numbers, and most of those can be foretold from the attempt after it. So it
 * is a varint with a bit for each number that differs from what was foretold, those differences as
 * zigzag varints, and an encoded Attempt with whatever is left. A plain success takes 5 to 9 bytes.
 */
#include "scheduler/store/history.h"

#include "proto/codec.h"

#include <string.h>

/* Those that differ most often come first, so that their bits fit in one byte. */
enum number {
    LATENESS,
    DURATION,
    CHILD, /* its id, if that is a number; else 0 */
    TARGET,
    NEXT_TARGET,
    START, /* from the target and the lateness */
    CLOCK, /* from the target to the slot's time on its clock */
    OUTCOME,
    TRIGGER,
    TRIES,
    STEP,
    STATUS,
    SUCCESSES,
    NUMBER,
    ORIGIN,
    IS_ELAPSED,
    NUMBER_COUNT,
};

/* Unsigned, so that every difference is defined. */
struct numbers {
    uint64_t of[NUMBER_COUNT];
};

enum { VARINT_MAX_BYTES = 10 };

static uint8_t *put_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

static uint64_t take_varint(ProtobufCBinaryData *bytes)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && bytes->len; shift += 7) {
        uint8_t byte = *bytes->data++;
        bytes->len--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static uint8_t *put_bytes(uint8_t *to, ProtobufCBinaryData bytes)
{
    return bytes.len ? (uint8_t *)memcpy(to, bytes.data, bytes.len) + bytes.len : to;
}

struct packed_entry {
    bool is_change;
    ProtobufCBinaryData bytes;
};

static bool take_entry(ProtobufCBinaryData *packed, struct packed_entry *entry)
{
    uint64_t head = take_varint(packed);
    *entry = (struct packed_entry){head & 1, {head / 2, packed->data}};
    if (!head || entry->bytes.len > packed->len)
        return false;
    packed->data += entry->bytes.len;
    packed->len -= entry->bytes.len;
    return true;
}

static uint8_t *put_entry(uint8_t *to, struct packed_entry entry)
{
    return put_bytes(put_varint(to, entry.bytes.len * 2 + entry.is_change), entry.bytes);
}

/* What the attempt before this one probably was. */
static struct numbers foretell(struct numbers later)
{
    struct numbers earlier = later;
    earlier.of[NEXT_TARGET] = later.of[TARGET];
    if (later.of[NEXT_TARGET])
        earlier.of[TARGET] -= later.of[NEXT_TARGET] - later.of[TARGET];
    earlier.of[SUCCESSES] -= later.of[OUTCOME] == OUTCOME_SUCCESS;
    earlier.of[NUMBER] -= later.of[NUMBER] > 0;
    return earlier;
}

static struct packed_entry pack_attempt(Arena *arena, const struct numbers *numbers,
                                        const struct numbers *foretold, ProtobufCBinaryData rest)
{
    uint8_t *start = arena_alloc(arena, (size_t)(NUMBER_COUNT + 1) * VARINT_MAX_BYTES + rest.len);
    uint64_t differing = 0;
    for (unsigned i = 0; i < NUMBER_COUNT; i++)
        differing |= (uint64_t)(numbers->of[i] != foretold->of[i]) << i;
    uint8_t *to = put_varint(start, differing);
    for (unsigned i = 0; i < NUMBER_COUNT; i++) {
        uint64_t difference = numbers->of[i] - foretold->of[i];
        if (difference)
            to = put_varint(to, difference << 1 ^ -(difference >> 63));
    }
    return (struct packed_entry){false, {(size_t)(put_bytes(to, rest) - start), start}};
}

/* Leaves the rest of the attempt in `bytes`. */
static struct numbers take_numbers(ProtobufCBinaryData *bytes, struct numbers foretold)
{
    uint64_t differing = take_varint(bytes);
    for (unsigned i = 0; i < NUMBER_COUNT; i++) {
        uint64_t zigzag = differing >> i & 1 ? take_varint(bytes) : 0;
        foretold.of[i] += zigzag >> 1 ^ -(zigzag & 1);
    }
    return foretold;
}

static char *occurrence_of(Arena *arena, const char *name, const struct numbers *numbers)
{
    return occurrence_id(arena, name, numbers->of[ORIGIN],
                         (int64_t)(numbers->of[TARGET] / 1000 + numbers->of[CLOCK]),
                         numbers->of[IS_ELAPSED]);
}

/* 0 unless the number, written out again, is the same text. */
static uint64_t number_of_id(const char *id)
{
    size_t digits = strspn(id, G_CSET_DIGITS);
    return !id[digits] && *id != '0' && digits < 20 ? g_ascii_strtoull(id, NULL, 10) : 0;
}

/* Takes the numbers out of `attempt`. */
static struct numbers split_attempt(Arena *arena, const char *name, const Series *series,
                                    Attempt *attempt)
{
    struct numbers numbers = {{
        [LATENESS] = attempt->lateness_ms,
        [DURATION] = attempt->duration_ms,
        [CHILD] = number_of_id(attempt->child_entry),
        [TARGET] = attempt->target_ms,
        [NEXT_TARGET] = attempt->next_target_ms,
        [START] = attempt->started_ms - attempt->target_ms - attempt->lateness_ms,
        [OUTCOME] = attempt->outcome,
        [TRIGGER] = attempt->trigger,
        [TRIES] = attempt->tries,
        [STEP] = attempt->step,
        [STATUS] = attempt->status,
        [SUCCESSES] = attempt->successes,
        [NUMBER] = attempt->number,
        [ORIGIN] = series->origin,
        [IS_ELAPSED] =
            series->feed && series->feed->schedule && schedule_is_elapsed(series->feed->schedule),
    }};
    attempt->lateness_ms = attempt->duration_ms = attempt->started_ms = 0;
    attempt->target_ms = attempt->next_target_ms = 0;
    attempt->tries = attempt->successes = attempt->number = 0;
    attempt->outcome = OUTCOME_UNSPECIFIED;
    attempt->trigger = TRIGGER_UNSPECIFIED;
    attempt->step = STEP_DUE;
    attempt->status = STATUS_UNSPECIFIED;
    attempt->series = attempt->site = "";
    if (numbers.of[CHILD])
        attempt->child_entry = "";
    if (strcmp(attempt->id, attempt->occurrence) == 0)
        attempt->id = "";
    /* The attempt is usually at the slot that was used last. Otherwise its id is written out. */
    if (series->used)
        numbers.of[CLOCK] = series->used->clock_s - series->used->target_ms / 1000;
    if (strcmp(attempt->occurrence, occurrence_of(arena, name, &numbers)) == 0)
        attempt->occurrence = "";
    return numbers;
}

static void join_attempt(Arena *arena, const char *name, const struct numbers *numbers,
                         Attempt *attempt)
{
    const uint64_t *of = numbers->of;
    attempt->lateness_ms = (int64_t)of[LATENESS];
    attempt->duration_ms = (int64_t)of[DURATION];
    attempt->target_ms = (int64_t)of[TARGET];
    attempt->next_target_ms = (int64_t)of[NEXT_TARGET];
    attempt->started_ms = (int64_t)(of[TARGET] + of[LATENESS] + of[START]);
    attempt->outcome = (Outcome)of[OUTCOME];
    attempt->trigger = (Trigger)of[TRIGGER];
    attempt->tries = (uint32_t)of[TRIES];
    attempt->step = (Step)of[STEP];
    attempt->status = (Status)of[STATUS];
    attempt->successes = (uint32_t)of[SUCCESSES];
    attempt->number = (uint32_t)of[NUMBER];
    if (of[CHILD])
        attempt->child_entry = arena_printf(arena, "%" G_GUINT64_FORMAT, of[CHILD]);
    if (!*attempt->occurrence)
        attempt->occurrence = occurrence_of(arena, name, numbers);
    if (!*attempt->id)
        attempt->id = attempt->occurrence;
}

void history_add(Arena *arena, const char *name, Series *series, const HistoryEntry *entry,
                 unsigned kept)
{
    static const struct numbers none;
    struct numbers numbers = none;
    struct packed_entry added = {entry->entry_case == HISTORY_ENTRY__ENTRY_CHANGE};
    if (added.is_change) {
        Change change = *entry->change;
        change.series = change.site = "";
        added.bytes = codec_encode(arena, &change);
    } else {
        Attempt rest = *entry->attempt;
        numbers = split_attempt(arena, name, series, &rest);
        added = pack_attempt(arena, &numbers, &none, codec_encode(arena, &rest));
    }

    ProtobufCBinaryData older = series->history;
    uint8_t *start = arena_alloc(arena, added.bytes.len + older.len +
                                            (size_t)(NUMBER_COUNT + 3) * VARINT_MAX_BYTES);
    uint8_t *to = put_entry(start, added);
    bool follows_attempt = !added.is_change;
    struct packed_entry next;
    for (unsigned count = 1; count < kept && take_entry(&older, &next); count++) {
        /* The attempt that was the newest until now had nothing to be foretold from. */
        if (follows_attempt && !next.is_change) {
            struct numbers earlier = take_numbers(&next.bytes, none), foretold = foretell(numbers);
            next = pack_attempt(arena, &earlier, &foretold, next.bytes);
            follows_attempt = false;
        }
        to = put_entry(to, next);
    }
    series->history = (ProtobufCBinaryData){(size_t)(to - start), start};
    series->history_length += series->history_length < kept;
}

static HistoryEntry *unpack_entry(Arena *arena, char *name, struct packed_entry packed,
                                  struct numbers *foretold)
{
    HistoryEntry *entry = ARENA_NEW(arena, HistoryEntry, HISTORY_ENTRY__INIT);
    char *site = arena_strndup(arena, name, strcspn(name, "/"));
    if (packed.is_change) {
        entry->entry_case = HISTORY_ENTRY__ENTRY_CHANGE;
        entry->change =
            codec_decode(arena, &change__descriptor, packed.bytes.data, packed.bytes.len, NULL);
        if (!entry->change)
            return NULL;
        entry->change->series = name;
        entry->change->site = site;
        return entry;
    }
    struct numbers numbers = take_numbers(&packed.bytes, *foretold);
    *foretold = foretell(numbers);
    entry->entry_case = HISTORY_ENTRY__ENTRY_ATTEMPT;
    entry->attempt =
        codec_decode(arena, &attempt__descriptor, packed.bytes.data, packed.bytes.len, NULL);
    if (!entry->attempt)
        return NULL;
    entry->attempt->series = name;
    entry->attempt->site = site;
    join_attempt(arena, name, &numbers, entry->attempt);
    return entry;
}

void history_unpack(Arena *arena, ProtobufCBinaryData packed, History *history)
{
    struct packed_entry next;
    size_t count = 0;
    for (ProtobufCBinaryData rest = packed; take_entry(&rest, &next);)
        count++;
    history->entries = ARENA_ARRAY(arena, HistoryEntry *, count) + count;
    history->n_entries = 0;
    struct numbers foretold = {0};
    for (HistoryEntry *entry; take_entry(&packed, &next) &&
                              (entry = unpack_entry(arena, history->series, next, &foretold));) {
        *--history->entries = entry;
        history->n_entries++;
    }
}
