#include "runtime/arena.h"

#include <stdalign.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 4096, LARGEST_BLOCK_BYTES = 64 * 1024, ALIGNMENT = 8 };

struct block {
    struct block *previous;
    alignas(ALIGNMENT) char bytes[];
};

struct arena {
    struct block *blocks;
    char *next;
    size_t left;
    size_t used;
    size_t first_block_bytes;
};

Arena *arena_new(void)
{
    return arena_new_sized(FIRST_BLOCK_BYTES);
}

Arena *arena_new_sized(size_t first_block_bytes)
{
    Arena *arena = g_new0(Arena, 1);
    arena->first_block_bytes = first_block_bytes;
    return arena;
}

void arena_free(Arena *arena)
{
    while (arena->blocks) {
        struct block *block = arena->blocks;
        arena->blocks = block->previous;
        g_free(block);
    }
    g_free(arena);
}

size_t arena_used(const Arena *arena)
{
    return arena->used;
}

static char *add_block(Arena *arena, size_t size)
{
    struct block *block = g_malloc(sizeof *block + size);
    block->previous = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_alloc(Arena *arena, size_t size)
{
    size = (MAX(size, 1) + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    arena->used += size;
    if (size > arena->left) {
        size_t block_size = CLAMP(arena->used / 4, arena->first_block_bytes, LARGEST_BLOCK_BYTES);
        /* A large piece gets its own block, so that the rest of the open one is not wasted. */
        if (size > block_size / 2)
            return add_block(arena, size);
        arena->next = add_block(arena, block_size);
        arena->left = block_size;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_memdup(Arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(Arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(Arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_strdup(arena, text);
}

char *arena_join_all(Arena *arena, const char *const *texts)
{
    size_t length = 0;
    for (size_t i = 0; texts[i]; i++)
        length += strlen(texts[i]);
    char *joined = arena_alloc(arena, length + 1);
    char *end = joined;
    *end = '\0';
    for (size_t i = 0; texts[i]; i++)
        end = stpcpy(end, texts[i]);
    return joined;
}

void *arena_extend(Arena *arena, const void *pointers, size_t count)
{
    void *longer = arena_alloc(arena, (count + 1) * sizeof(void *));
    return count ? memcpy(longer, pointers, count * sizeof(void *)) : longer;
}
