/* A record is stored in a smaller form than the one that the rest of Rondo sees. A series and a
 * snapshot leave their feed and their values to a shared record (see shared.c), values are packed,
 * and a child's mark takes its time from the revision. */
#include "proto/codec.h"
#include "scheduler/store/row.h"

#include <string.h>

/* Packed values are texts, each ended by a zero byte. Forms mostly number their fields, so a text's
 * name is the number after the last one, from 1 on, unless one of these comes first. No UTF-8 text
 * has either. */
enum {
    MARK_NAME = 0xff,  /* the name follows, and a zero byte */
    MARK_OTHER = 0xfe, /* in place of a text: the next field that was left in `values` */
};

/* The number after a name such as "7" or "7.3". After any other name it is 1. */
static unsigned number_after(const char *name)
{
    unsigned number = 0;
    for (; g_ascii_isdigit(*name); name++)
        number = number * 10 + (unsigned)(*name - '0');
    return number + 1;
}

enum { NUMBER_SIZE = 11 };

/* Writes it at the end of `room`. */
static char *number_text(char room[static NUMBER_SIZE], unsigned number)
{
    char *text = room + NUMBER_SIZE;
    *--text = '\0';
    do
        *--text = (char)('0' + number % 10);
    while (number /= 10);
    return text;
}

static bool is_plain_text(const Field *field)
{
    return field->value_case == FIELD__VALUE_TEXT && (uint8_t)*field->text < MARK_OTHER &&
           !field->base.n_unknown_fields;
}

static void pack_values(Arena *arena, Parent *parent)
{
    Field **all = parent->values;
    size_t count = parent->n_values, most = 0;
    for (size_t i = 0; i < count; i++)
        most += is_plain_text(all[i]) ? strlen(all[i]->name) + strlen(all[i]->text) + 3 : 1;
    char *start = arena_alloc(arena, most), *next = start, room[NUMBER_SIZE];
    parent->values = ARENA_ARRAY(arena, Field *, count);
    parent->n_values = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_plain_text(all[i])) {
            *next++ = (char)MARK_OTHER;
            parent->values[parent->n_values++] = all[i];
            continue;
        }
        if (strcmp(all[i]->name, number_text(room, i ? number_after(all[i - 1]->name) : 1)) != 0) {
            *next++ = (char)MARK_NAME;
            next = stpcpy(next, all[i]->name) + 1;
        }
        next = stpcpy(next, all[i]->text) + 1;
    }
    parent->packed_values = (ProtobufCBinaryData){(size_t)(next - start), (uint8_t *)start};
}

/* NULL if it has no end. */
static char *take_text(char **next, const char *end)
{
    char *text = *next, *zero = memchr(text, 0, (size_t)(end - text));
    if (zero)
        *next = zero + 1;
    return zero ? text : NULL;
}

static Field *take_field(Arena *arena, char **next, const char *end, const Field *previous)
{
    Field *field = ARENA_NEW(arena, Field, FIELD__INIT);
    if ((uint8_t)**next == MARK_NAME) {
        ++*next;
        field->name = take_text(next, end);
    } else {
        field->name = number_text(arena_alloc(arena, NUMBER_SIZE),
                                  previous ? number_after(previous->name) : 1);
    }
    field->value_case = FIELD__VALUE_TEXT;
    field->text = take_text(next, end);
    return field->name && field->text ? field : NULL;
}

/* The fields point into the packed bytes. */
static bool unpack_values(Arena *arena, Parent *parent)
{
    if (!parent->packed_values.len)
        return true;
    char *next = (char *)parent->packed_values.data, *end = next + parent->packed_values.len;
    size_t most = parent->n_values, others = 0, count = 0;
    for (char *rest = next; take_text(&rest, end);)
        most++;
    Field **all = ARENA_ARRAY(arena, Field *, most);
    while (next < end) {
        bool is_other = (uint8_t)*next == MARK_OTHER && others < parent->n_values;
        next += is_other;
        Field *field = is_other ? parent->values[others++]
                                : take_field(arena, &next, end, count ? all[count - 1] : NULL);
        if (!field)
            return false;
        all[count++] = field;
    }
    parent->values = all;
    parent->n_values = count;
    parent->packed_values = (ProtobufCBinaryData){0};
    return true;
}

/* When the attempt began if it ended as the record was written, as it usually has. */
static int64_t usual_start_ms(const Parent *parent)
{
    return (int64_t)(parent->revision / 1000) - parent->child->duration_ms;
}

static Parent *pack_parent(Arena *arena, const Parent *whole)
{
    Parent *parent = ARENA_COPY(arena, whole);
    pack_values(arena, parent);
    if (whole->child) {
        parent->child = ARENA_COPY(arena, whole->child);
        parent->child->ended_after_ms = whole->child->started_ms - usual_start_ms(whole);
        parent->child->started_ms = 0;
    }
    return parent;
}

static bool unpack_parent(Arena *arena, Parent *parent)
{
    ChildMark *mark = parent->child;
    if (mark && !mark->started_ms) {
        mark->started_ms = usual_start_ms(parent) + mark->ended_after_ms;
        mark->ended_after_ms = 0;
    }
    return unpack_values(arena, parent);
}

static Parent *pack_snapshot(Txn *txn, struct row *row)
{
    const Parent *whole = row->message;
    struct site_change *site = row->site;
    const Parent *last = site->last_encoded;
    if (!last || last->values != whole->values || last->n_values != whole->n_values ||
        last->document != whole->document) {
        Parent content = PARENT__INIT;
        content.values = whole->values;
        content.n_values = whole->n_values;
        content.document = whole->document;
        pack_values(txn->arena, &content);
        site->last_encoded = whole;
        site->last_encoding = codec_encode(txn->arena, &content);
    }
    Parent *stored = ARENA_NEW(txn->arena, Parent, PARENT__INIT);
    stored->revision = whole->revision;
    stored->shared = shared_use(txn, row, site->last_encoding);
    return stored;
}

static Parent *decode_snapshot(Arena *arena, const Shared *shared)
{
    Parent *whole = shared ? codec_decode_stored(arena, &parent__descriptor, shared->content.data,
                                                 shared->content.len, NULL)
                           : NULL;
    return whole && unpack_values(arena, whole) ? whole : NULL;
}

static Parent *unpack_snapshot(Txn *txn, const struct row *row, Arena *arena, const Parent *stored)
{
    struct site_change *site = row->site;
    bool is_known = arena == txn->arena && site->last_decoded_from == row->sharing;
    const Parent *values =
        is_known ? site->last_decoded : decode_snapshot(arena, shared_get(txn, row->sharing));
    if (!values)
        return NULL;
    if (arena == txn->arena) {
        site->last_decoded_from = row->sharing;
        site->last_decoded = values;
    }
    Parent *whole = ARENA_COPY(arena, (Parent *)values);
    whole->revision = stored->revision;
    return whole;
}

/* Copies the parts of a schedule that an entry's answers can set. `remind` goes with them, because
 * a rebuild lists reminders before it has the shared record. */
static void copy_own_parts(Schedule *to, const Schedule *from)
{
    to->every = from->every;
    to->unit = from->unit;
    to->on = from->on;
    to->rrule = from->rrule;
    to->cron = from->cron;
    to->timezone = from->timezone;
    to->at = from->at;
    to->weekdays = from->weekdays;
    to->n_weekdays = from->n_weekdays;
    to->max_successes = from->max_successes;
    to->end_date = from->end_date;
    to->remind = from->remind;
}

/* Without this, each series that has an end date of its own would get a whole feed of its own. */
static bool has_own_schedule(const Series *series)
{
    const Schedule *schedule = series->feed->schedule;
    return schedule && (series->own_parts || schedule->from_fields ||
                        *schedule->max_successes_field || *schedule->remind);
}

static Series *pack_series(Txn *txn, struct row *row)
{
    const Series *whole = row->message;
    Series *stored = ARENA_COPY(txn->arena, whole);
    if (!whole->history_length && whole->first_target_ms == series_target_ms(whole))
        stored->first_target_ms = 0;
    if (!whole->feed)
        return stored;
    Series content = SERIES__INIT;
    content.feed = ARENA_COPY(txn->arena, whole->feed);
    content.feed_schedule = whole->feed_schedule;
    stored->feed = NULL;
    stored->feed_schedule = stored->own_schedule = NULL;
    if (has_own_schedule(whole)) {
        stored->own_schedule = ARENA_NEW(txn->arena, Schedule, SCHEDULE__INIT);
        content.feed->schedule = ARENA_COPY(txn->arena, whole->feed->schedule);
        copy_own_parts(content.feed->schedule, stored->own_schedule);
        copy_own_parts(stored->own_schedule, whole->feed->schedule);
    }
    stored->shared = shared_use(txn, row, codec_encode(txn->arena, &content));
    return stored;
}

/* If the shared record is missing, the series has no feed, and so counts as incomplete. */
static void unpack_series(Arena *arena, Series *series, const Shared *shared)
{
    if (!series->history_length && !series->first_target_ms)
        series->first_target_ms = series_target_ms(series);
    const Series *content =
        shared ? codec_decode_stored(arena, &series__descriptor, shared->content.data,
                                     shared->content.len, NULL)
               : NULL;
    if (!content || !content->feed)
        return;
    series->feed = content->feed;
    series->feed_schedule = content->feed_schedule;
    if (series->own_schedule && series->feed->schedule)
        copy_own_parts(series->feed->schedule, series->own_schedule);
    series->own_schedule = NULL;
}

ProtobufCBinaryData row_encode(Txn *txn, struct row *row)
{
    const void *stored = row->message;
    if (row->kind == KIND_PARENT)
        stored = pack_parent(txn->arena, row->message);
    else if (row->kind == KIND_SNAPSHOT)
        stored = pack_snapshot(txn, row);
    else if (row->kind == KIND_SERIES)
        stored = pack_series(txn, row);
    return codec_encode(txn->arena, stored);
}

void *record_decode(Arena *arena, enum kind kind, ProtobufCBinaryData bytes)
{
    void *message = codec_decode_stored(arena, kind_type(kind), bytes.data, bytes.len, NULL);
    return message && (kind != KIND_PARENT || unpack_parent(arena, message)) ? message : NULL;
}

void *row_decode(Txn *txn, struct row *row, Arena *arena)
{
    void *message = record_decode(arena, row->kind, row->stored);
    /* A rebuild may come to a record before it comes to the shared one. */
    if (!message || !row->sharing || txn->recovery_token)
        return message;
    if (row->kind == KIND_SNAPSHOT)
        return unpack_snapshot(txn, row, arena, message);
    unpack_series(arena, message, shared_get(txn, row->sharing));
    return message;
}
