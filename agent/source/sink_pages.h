/* Within the source reader: follows a list in a sink from page to page, within limits. */
#pragma once

#include "agent/source/kind.h"

/* A `read` returns this when it wants no more pages. */
#define PAGE_ENOUGH 1

struct sink_route {
    const char *path;
    size_t page_bytes_max;
    int (*read)(const struct buffer *page, void *into, char **ret_next, struct error *error);
    bool is_new; /* release 0.1.0 lacks it */
};

void sink_start_url(const struct source *source, const struct sink_route *route, struct buffer *url);
void sink_add_count(struct buffer *url, const char *name, int64_t count);

/* Reads the pages of a list. Returns -EINVAL if the sink refuses a parameter, and -EIO for other failures. */
int sink_fetch(struct source *source, const struct sink_route *route, struct buffer *url, void *into,
               struct error *error);

/* Likewise, from a cursor, which may be NULL. */
int sink_fetch_from(struct source *source, const struct sink_route *route, struct buffer *url,
                    const char *first_cursor, void *into, struct error *error);

/* As sink_fetch, and asks for that part of a run with no id. A sink that cannot cut gives all of it. */
int sink_fetch_part(struct source *source, const struct sink_route *route, struct buffer *url,
                    struct part_choice part, void *into, struct error *error);

/* As source_kind has them. */
int sink_search(struct source *source, const struct run_search *search, struct run_page *ret,
                struct error *error);
int sink_usage(struct source *source, const struct usage_query *query, struct usage_table *ret,
               struct error *error);

/* Starts as {0}, and owns copies. */
struct text_set {
    void *tree;
    size_t count;
};

void text_set_done(struct text_set *set);
bool text_set_has(const struct text_set *set, const char *text);

/* Returns false if the text was there already. */
bool text_set_add(struct text_set *set, const char *text);
