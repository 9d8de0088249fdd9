/* Memory that is freed whole: decoded messages, and whatever is built from them. */
#pragma once

#include <glib.h>
#include <stddef.h>

typedef struct arena Arena;

Arena *arena_new(void);
Arena *arena_new_sized(size_t first_block_bytes); /* for one of very many that hold little */
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* The bytes handed out so far. Decoders cap their share by it. */
size_t arena_used(const Arena *arena);

/* Never NULL. The memory is not zeroed. */
void *arena_alloc(Arena *arena, size_t size) __attribute__((malloc, returns_nonnull));
void *arena_memdup(Arena *arena, const void *bytes, size_t size);
char *arena_strndup(Arena *arena, const char *text, size_t length);
char *arena_strdup(Arena *arena, const char *text);
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Its arguments one after the other: arena_join(arena, "due/", site). */
#define arena_join(arena, ...) arena_join_all(arena, (const char *const[]){__VA_ARGS__, NULL})
char *arena_join_all(Arena *arena, const char *const *texts);

/* Room for `count` of a type. */
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

/* A shallow copy of `*pointer`. */
#define ARENA_COPY(arena, pointer) arena_memdup(arena, pointer, sizeof *(pointer))

/* A new value: ARENA_NEW(arena, Slot, SLOT__INIT). */
#define ARENA_NEW(arena, type, ...) ((type *)arena_memdup(arena, &(type)__VA_ARGS__, sizeof(type)))

/* Appends to a repeated field of pointers: ARENA_APPEND(arena, form, feeds, feed). It copies the
 * array, so a long list is better sized once with ARENA_ARRAY. */
#define ARENA_APPEND(arena, message, field, item)                                                  \
    ((message)->field = arena_extend(arena, (message)->field, (message)->n_##field),               \
     (message)->field[(message)->n_##field++] = (item))
void *arena_extend(Arena *arena, const void *pointers, size_t count);
