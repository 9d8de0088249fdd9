/* The list goes through the statuses in order. For each it reads places from the sites' sets, and
 * then the records of those whose names fit. A cursor is the status and the last place looked at.
 */
#include "control/view.h"
#include "proto/instant.h"
#include "proto/validate.h"
#include "runtime/text.h"
#include "scheduler/store/context.h"
#include "scheduler/store/queue.h"

#include <inttypes.h>

enum {
    PAGE_DEFAULT_LIMIT = 50,
    CLOSED_LISTS_ASKED_MAX = 64,
    RECORDS_AT_ONCE = 500,
    BYTES_AT_ONCE = 4 * 1024 * 1024,
    BYTES_PER_WASTE = 2048, /* large records count too, even those that match */
    PLACES_AT_ONCE = 5000,
    /* A page ends early once it has passed over this many places that did not match. */
    PAGE_MAX_WASTE = 20000,
    /* Each page asks every site, so with many sites a page goes this much further for each. */
    PLACES_PER_SITE = 5,
    RECORD_WASTE = 5, /* a record that was read in vain counts as this many places */
    /* Past this many members in all, looking each one up costs more than walking the sets. */
    NARROW_MAX_MEMBERS = 20000,
};

unsigned page_limit(unsigned asked, unsigned most, GError **error)
{
    if (asked > most)
        return fail(error, ERROR_INVALID, "limit must be at most %u", most);
    return asked ? asked : PAGE_DEFAULT_LIMIT;
}

char *cursor_wrap(Arena *arena, const char *text)
{
    g_autofree char *wrapped = g_base64_encode((const guchar *)text, strlen(text));
    g_strdelimit(g_strdelimit(wrapped, "+", '-'), "/", '_');
    return arena_strndup(arena, wrapped, strcspn(wrapped, "="));
}

char *cursor_unwrap(Arena *arena, const char *cursor, GError **error)
{
    char *plain = g_strdelimit(g_strdelimit(arena_strdup(arena, cursor), "-", '+'), "_", '/');
    g_autoptr(GBytes) bytes = base64_decode(plain);
    if (bytes)
        return arena_strndup(arena, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    cursor_refuse(error);
    return NULL;
}

bool cursor_refuse(GError **error)
{
    return fail(error, ERROR_INVALID, "the cursor is not one that this list gave");
}

/* Of struct group. A site's groups are adjacent. */
static GArray *groups_of_feeds(Store *store, Arena *arena, struct names sites,
                               const SeriesQuery *query, GError **error)
{
    g_autoptr(GArray) forms = survey_forms(store, arena, sites, query->form, error);
    if (!forms)
        return NULL;
    GArray *groups = g_array_new(false, false, sizeof(struct group));
    for (size_t i = 0; i < forms->len; i++) {
        const struct stored *stored = &g_array_index(forms, struct stored, i);
        const Form *form = stored->message;
        for (size_t k = 0; k < form->n_feeds; k++) {
            const Feed *feed = form->feeds[k]->feed;
            if (feed && (!*query->feed || strcmp(query->feed, feed->feed) == 0))
                g_array_append_vals(groups, &(struct group){stored->site, stored->id, feed->feed},
                                    1);
        }
    }
    return groups;
}

static GArray *groups_of_set(struct names sites, const char *set)
{
    GArray *groups = g_array_new(false, false, sizeof(struct group));
    for (size_t i = 0; i < sites.count; i++)
        g_array_append_vals(groups, &(struct group){sites.items[i], .set = set}, 1);
    return groups;
}

/* How many groups from `first` on are of its site, and the sum of their sizes. */
static size_t site_run(const GArray *groups, size_t first, size_t *size)
{
    const struct group *all = (const struct group *)groups->data;
    size_t end = first;
    for (*size = 0; end < groups->len && all[end].site == all[first].site; end++)
        *size += all[end].size;
    return end - first;
}

/* Lists the members of small groups. A site whose groups are too large is removed from `groups`,
 * and gets a source that walks its whole set. */
static bool list_small_groups(Store *store, Arena *arena, GArray *groups, GArray *sources,
                              GError **error)
{
    struct group *all = (struct group *)groups->data;
    if (!queue_size_groups(store, all, groups->len, error))
        return false;
    size_t room = NARROW_MAX_MEMBERS, kept = 0;
    for (size_t first = 0, count, size; first < groups->len; first += count) {
        count = site_run(groups, first, &size);
        if (size > room) {
            g_array_append_vals(sources, &(struct queue_source){all[first].site}, 1);
        } else if (size > 0) {
            memmove(all + kept, all + first, count * sizeof *all);
            kept += count;
            room -= size;
        }
    }
    g_array_set_size(groups, kept);
    if (!queue_list_groups(store, arena, all, kept, error))
        return false;
    for (size_t i = 0; i < kept; i++)
        all[i].size = all[i].members.count;
    return true;
}

static void list_parent(Arena *arena, GArray *groups, const char *parent)
{
    for (size_t i = 0; i < groups->len; i++) {
        struct group *group = &g_array_index(groups, struct group, i);
        char *member = arena_printf(arena, "%s/%s/%s", group->form, group->feed, parent);
        group->members = (struct names){ARENA_COPY(arena, &member), 1};
        group->size = 1;
    }
}

static void add_narrow_sources(Arena *arena, const GArray *groups, GArray *sources)
{
    const struct group *all = (const struct group *)groups->data;
    for (size_t first = 0, count, size; first < groups->len; first += count) {
        count = site_run(groups, first, &size);
        struct queue_source source = {all[first].site, true, {ARENA_ARRAY(arena, char *, size)}};
        for (size_t i = first; i < first + count; i++)
            for (size_t k = 0; k < all[i].members.count; k++)
                source.members.items[source.members.count++] = all[i].members.items[k];
        g_array_append_val(sources, source);
    }
}

/* Where to look: a source for each site that may hold a match. If the query names a parent, or a
 * feed, open issues or unsent runs with few series, the source lists those members, and the site's
 * sets are not walked.
 */
static GArray *choose_sources(Store *store, Arena *arena, struct names sites,
                              const SeriesQuery *query, GError **error)
{
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(struct queue_source));
    const char *set = query->unsent ? "unsent" : query->open_issue ? "issue" : NULL;
    if (!*query->parent && !set && !*query->form && !*query->feed) {
        for (size_t i = 0; i < sites.count; i++)
            g_array_append_vals(sources, &(struct queue_source){sites.items[i]}, 1);
        return g_steal_pointer(&sources);
    }
    g_autoptr(GArray) groups = set && !*query->parent
                                   ? groups_of_set(sites, set)
                                   : groups_of_feeds(store, arena, sites, query, error);
    if (!groups)
        return NULL;
    if (*query->parent)
        list_parent(arena, groups, query->parent);
    else if (!list_small_groups(store, arena, groups, sources, error))
        return NULL;
    add_narrow_sources(arena, groups, sources);
    return g_steal_pointer(&sources);
}

struct listing {
    const struct caller *caller;
    const SeriesQuery *query;
    Arena *scratch;
    Store *store;
    const char *prefix;         /* of the members, if the form is given */
    const char *label, *search; /* folded */
    struct names sites;
    GArray *sources;
    struct stretch stretch;

    SeriesPage *page;
    size_t limit;
    size_t wasted;
    bool full; /* one more match than the limit was seen */
};

static bool check_ids(const SeriesQuery *query, GError **error)
{
    return (!*query->form || validate_id("form", query->form, error)) &&
           (!*query->feed || validate_id("feed", query->feed, error)) &&
           (!*query->parent || validate_id("parent", query->parent, error));
}

static bool take_number(char **rest, int64_t least, int64_t most, int64_t *number)
{
    const char *text = strsep(rest, "/");
    return *rest && g_ascii_string_to_signed(text, 10, least, most, number, NULL);
}

static bool read_cursor(struct listing *listing, GError **error)
{
    const SeriesQuery *query = listing->query;
    struct place *after = &listing->stretch.after;
    char *rest = cursor_unwrap(listing->scratch, query->cursor, error);
    if (!rest || !*rest)
        return rest != NULL;
    int64_t status = 0;
    if (!take_number(&rest, STATUS_ACTIVE, STATUS_CANCELED, &status) ||
        !take_number(&rest, 0, INSTANT_END_MS, &after->score) ||
        !take_number(&rest, 0, INT64_MAX, &after->batch_end) || !strchr(rest, '/') ||
        (query->status && query->status != status))
        return cursor_refuse(error);
    listing->stretch.status = status;
    after->site = strsep(&rest, "/");
    after->member = rest;
    return true;
}

/* At the start of a status there is no last place; its empty site sorts before all others. */
static char *write_cursor(const struct listing *listing)
{
    const struct place *after = &listing->stretch.after;
    const char *text =
        arena_printf(listing->scratch, "%d/%" PRId64 "/%" PRId64 "/%s/%s", listing->stretch.status,
                     after->score, after->batch_end, after->site ?: "", after->member ?: "");
    return cursor_wrap(listing->caller->arena, text);
}

static bool fits(const char *wanted, const char *id)
{
    return !*wanted || strcmp(wanted, id) == 0;
}

/* Whether the place's name fits the query. */
static bool read_name(const struct listing *listing, const struct place *place, struct name *name)
{
    const SeriesQuery *query = listing->query;
    if (!g_str_has_prefix(place->member, listing->prefix))
        return false;
    const char *text = arena_printf(listing->scratch, "%s/%s", place->site, place->member);
    return name_parse(listing->scratch, text, name, NULL) && fits(query->feed, name->feed) &&
           fits(query->parent, name->entry);
}

static bool uses_any_list(const Schedule *schedule, const char *names)
{
    g_auto(GStrv) lists = g_strsplit(names, ",", CLOSED_LISTS_ASKED_MAX);
    for (char **name = lists; *name; name++)
        if (view_uses_list(schedule, g_strstrip(*name)))
            return true;
    return false;
}

static bool record_fits(const struct listing *listing, const struct name *name,
                        const Series *series)
{
    const SeriesQuery *query = listing->query;
    /* The due set also holds series that are not active but have a retry, or a pause that ends. */
    if (series->status != listing->stretch.status || series->successes < query->min_successes ||
        (query->most_case && series->successes > query->max_successes) ||
        (query->open_issue && !series_has_open_issue(series)) || (query->unsent && !series->unsent))
        return false;
    if (*query->closed_lists && !uses_any_list(series->feed->schedule, query->closed_lists))
        return false;
    if (!*listing->label && !*listing->search)
        return true;
    const char *label = view_label(listing->scratch, name, series);
    return text_holds(label, listing->label) &&
           (text_holds(label, listing->search) || text_holds(name->text, listing->search));
}

static void consider(struct listing *listing, Txn *txn, const struct name *name)
{
    SeriesPage *page = listing->page;
    struct row *row = series_row(txn, name);
    const Series *series = txn_get(txn, row);
    bool matches = view_is_whole(series) ? record_fits(listing, name, series)
                                         : series || txn_is_damaged(txn, row);
    if (!matches)
        listing->wasted += RECORD_WASTE;
    else if (page->n_series == listing->limit)
        listing->full = true;
    else
        page->series[page->n_series++] =
            view_series(listing->caller->arena, name, series,
                        txn_get(txn, txn_row(txn, KIND_SITE, name->site)));
}

static bool must_stop(const struct listing *listing)
{
    size_t for_sites = (size_t)listing->sources->len * PLACES_PER_SITE * RECORD_WASTE;
    return listing->full || listing->wasted >= MAX(PAGE_MAX_WASTE, for_sites);
}

/* Moves the stretch past each place that it has dealt with. It may stop before `count`, and
 * returns how many it read, or 0 with an error. */
static size_t examine(struct listing *listing, const struct place *places, size_t count,
                      GError **error)
{
    g_auto(Reading) reading = {listing->store};
    g_autofree struct name *names = g_new0(struct name, count);
    for (size_t i = 0; i < count; i++) {
        struct name name;
        if (!read_name(listing, &places[i], &name))
            continue;
        names[i] = name;
        txn_row(reading_txn(&reading, name.site), KIND_SITE, name.site);
    }
    if (!reading_fetch(&reading, error))
        return 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (!names[i].text)
            continue;
        Txn *txn = reading_txn(&reading, names[i].site);
        bytes += txn_largest(txn, names[i].site).feeds;
        series_row(txn, &names[i]);
        if (bytes >= BYTES_AT_ONCE)
            count = i + 1;
    }
    if (!reading_fetch(&reading, error))
        return 0;
    for (size_t i = 0; i < count && !must_stop(listing); i++) {
        if (names[i].text)
            consider(listing, reading_txn(&reading, names[i].site), &names[i]);
        else
            listing->wasted++;
        if (!listing->full)
            listing->stretch.after = places[i];
    }
    listing->wasted += bytes / BYTES_PER_WASTE;
    return count;
}

/* A claimed series is listed at the due time in its record, so a claim does not move it. */
static bool add_claimed(struct listing *listing, GArray *places, GError **error)
{
    g_autoptr(GArray) claimed =
        queue_claimed(listing->store, listing->scratch, listing->sites, error);
    if (!claimed)
        return false;
    g_auto(Reading) reading = {listing->store};
    g_autofree struct row **rows = g_new0(struct row *, claimed->len);
    struct place *all = (struct place *)claimed->data;
    for (size_t i = 0; i < claimed->len; i++) {
        struct name name;
        if (read_name(listing, &all[i], &name))
            rows[i] = series_row(reading_txn(&reading, name.site), &name);
    }
    if (!reading_fetch(&reading, error))
        return false;
    for (size_t i = 0; i < claimed->len; i++) {
        const Series *series =
            rows[i] ? txn_get(reading_txn(&reading, all[i].site), rows[i]) : NULL;
        all[i].score = series ? series_due_ms(series) : 0;
        if (all[i].score && stretch_holds(&listing->stretch, &all[i]))
            g_array_append_val(places, all[i]);
    }
    return true;
}

/* A series that was claimed between the reads of the due and the claimed set appears twice. */
static void sort_without_repeats(GArray *places, size_t most)
{
    g_array_sort(places, place_compare);
    struct place *all = (struct place *)places->data;
    size_t kept = 0;
    for (size_t i = 0; i < places->len && kept < most; i++)
        if (kept == 0 || place_compare(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    g_array_set_size(places, kept);
}

static GArray *read_places(struct listing *listing, GError **error)
{
    const struct stretch *stretch = &listing->stretch;
    if (stretch->status != STATUS_ACTIVE)
        return queue_read_idle(listing->store, listing->scratch, listing->sources, stretch, error);
    g_autoptr(GArray) places =
        queue_read_due(listing->store, listing->scratch, listing->sources, stretch, error);
    if (!places || !add_claimed(listing, places, error))
        return NULL;
    sort_without_repeats(places, stretch->count);
    return g_steal_pointer(&places);
}

/* Reads one batch of places, and goes on to the next status after the last. */
static bool advance(struct listing *listing, GError **error)
{
    struct stretch *stretch = &listing->stretch;
    g_autoptr(GArray) places = read_places(listing, error);
    if (!places)
        return false;
    for (size_t first = 0, count; first < places->len && !must_stop(listing); first += count) {
        count = examine(listing, &g_array_index(places, struct place, first),
                        MIN(places->len - first, RECORDS_AT_ONCE), error);
        if (!count)
            return false;
    }
    if (must_stop(listing))
        return true;
    if (places->len < stretch->count) {
        stretch->status++;
        stretch->after = (struct place){0};
    } else {
        stretch->count = MAX(MAX(stretch->count, PLACES_AT_ONCE),
                             (size_t)listing->sources->len * PLACES_PER_SITE);
    }
    return true;
}

static bool fill(struct listing *listing, GError **error)
{
    const SeriesQuery *query = listing->query;
    struct stretch *stretch = &listing->stretch;
    Counts counts = COUNTS__INIT;
    if (listing->sources->len > 1 && !survey_totals(listing->store, &counts, 0, NULL, 0, error))
        return false;
    Status last = query->status ? query->status : STATUS_CANCELED;
    if (query->due_from || query->due_before)
        last = STATUS_ACTIVE;
    while (stretch->status <= last && !must_stop(listing)) {
        if (listing->sources->len > 1 && !counts_of(&counts, stretch->status)) {
            stretch->status++;
            stretch->after = (struct place){0};
        } else if (!advance(listing, error)) {
            return false;
        }
    }
    if (stretch->status <= last)
        listing->page->cursor = write_cursor(listing);
    return true;
}

static const char *prefix_of(Arena *arena, const SeriesQuery *query)
{
    if (!*query->form)
        return "";
    return arena_printf(arena, "%s/%s%s", query->form, query->feed, *query->feed ? "/" : "");
}

static SeriesPage *read_page(const struct caller *caller, const SeriesQuery *query, unsigned most,
                             GError **error)
{
    const char *scope = caller_scope(caller, query->site, error);
    unsigned limit = scope ? page_limit(query->limit, most, error) : 0;
    if (!limit || !check_ids(query, error))
        return NULL;
    g_autoptr(Arena) scratch = arena_new();
    struct listing listing = {
        .caller = caller,
        .query = query,
        .scratch = scratch,
        .store = caller_store(caller),
        .label = text_trim(text_fold(scratch, query->label)),
        .search = text_trim(text_fold(scratch, query->search)),
        .prefix = prefix_of(scratch, query),
        .stretch = {.status = query->status ? query->status : STATUS_ACTIVE,
                    .from_ms = query->due_from,
                    .before_ms = query->due_before ? query->due_before : INT64_MAX,
                    .count = limit + 1},
        .page = ARENA_NEW(caller->arena, SeriesPage, SERIES_PAGE__INIT),
        .limit = limit,
    };
    listing.page->series = ARENA_ARRAY(caller->arena, SeriesView *, limit);
    if (!read_cursor(&listing, error) ||
        !caller_sites(caller, scope, scratch, &listing.sites, error))
        return NULL;
    g_autoptr(GArray) sources = choose_sources(listing.store, scratch, listing.sites, query, error);
    listing.sources = sources;
    return sources && fill(&listing, error) ? listing.page : NULL;
}

SeriesPage *listing_read(const struct caller *caller, const SeriesQuery *query, GError **error)
{
    return read_page(caller, query, LISTING_MAX_LIMIT, error);
}

SeriesPage *listing_read_long(const struct caller *caller, const SeriesQuery *query, GError **error)
{
    return read_page(caller, query, LISTING_LONG_LIMIT, error);
}

SeriesQuery listing_query(const Selection *selection)
{
    SeriesQuery query = SERIES_QUERY__INIT;
    query.site = selection->site;
    query.form = selection->form;
    query.feed = selection->feed;
    query.status = selection->status;
    query.open_issue = selection->open_issue;
    query.unsent = selection->unsent;
    return query;
}
