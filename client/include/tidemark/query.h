/* Figures and control from inside the app, for C99 and C++. No viewer is needed.
 *
 * A call sees all that its thread recorded before it, and all that happened before that in other
 * threads. It waits for the collector, so it must not be made from a signal handler.
 *
 * Those that return int give 0, or a code as in errno: ENOTSUP if nothing is being recorded, which
 * is always so without TIDEMARK_ENABLE, and ETIMEDOUT if the collector has stalled.
 * A `pool` of NULL means all of them. Times are nanoseconds since recording began.
 */
#ifndef TIDEMARK_QUERY_H
#define TIDEMARK_QUERY_H

#include <errno.h>
#include <stdio.h>
#include <tidemark/tidemark.h>

/* Those of the whole process count each byte once. All but the live ones start anew at a reset. */
struct tidemark_totals {
    uint64_t live_bytes;
    uint64_t live_blocks;
    uint64_t peak_bytes;
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    uint64_t freed_bytes;
    int64_t mean_lifetime_ns; /* of the freed blocks */
    double frees_per_allocation;
    double leak_rate; /* the share of allocations that no free has made up for, from 0 to 1 */
    double growth_bytes_per_second;
    uint64_t lost_events; /* by the whole process; unless it is 0, every figure may be wrong */
    int estimated;        /* from samples */
};

struct tidemark_pool_totals {
    const char* pool;
    struct tidemark_totals totals;
};

struct tidemark_block {
    const char* pool;
    const char* label;
    const char* owner;
    uint64_t address;
    uint64_t size;
    int64_t start_ns;
    int64_t lifetime_ns; /* so far, if it is live */
    uint32_t weight; /* 1, or how many blocks this sample stands for; `size` is theirs together */
};

struct tidemark_event {
    const char* pool;
    const char* label; /* for a free that has none, the block's */
    uint64_t sequence; /* from 0, over all pools */
    int64_t time_ns;
    uint64_t address;
    uint64_t size;
    uint64_t pool_bytes_after;
    uint64_t total_bytes_after;
    int is_free;
    uint32_t weight; /* as in tidemark_block */
};

/* Of the zones with one name that have ended. Bytes are estimates if the process's totals are. */
struct tidemark_zone_totals {
    const char* name;
    uint64_t count;
    int64_t total_ns;
    int64_t mean_ns;
    int64_t min_ns;
    int64_t max_ns;
    uint64_t allocated_bytes;
    uint64_t freed_bytes;
    uint64_t peak_bytes;
};

struct tidemark_metric_totals {
    const char* zone;
    const char* name;
    uint64_t count;
    double sum;
    double min;
    double max;
};

struct tidemark_counter_value {
    const char* name;
    double value;
};

#ifdef TIDEMARK_ENABLE
#define TIDEMARK_QUERY_(declaration, otherwise) TIDEMARK_API_ declaration;
#else
#define TIDEMARK_QUERY_(declaration, otherwise) \
    TIDEMARK_INLINE_ declaration { otherwise; }
#endif
#define TIDEMARK_NO_ROWS_         \
    *rows = TIDEMARK_NO_POINTER_; \
    *count = 0;                   \
    return ENOTSUP

#ifdef __cplusplus
#define TIDEMARK_NO_POINTER_ nullptr
extern "C" {
#else
#define TIDEMARK_NO_POINTER_ NULL
#endif

/* clang-format off */

/* A pool that has had no block has zeros. */
TIDEMARK_QUERY_(int tidemark_get_totals(const char* pool, struct tidemark_totals* totals),
                (void)pool; __builtin_memset(totals, 0, sizeof *totals); return ENOTSUP)
/* A counter that was never set is 0. */
TIDEMARK_QUERY_(int tidemark_get_counter(const char* name, double* value),
                (void)name; *value = 0; return ENOTSUP)

/* Each of these gives rows that last, with their texts, until tidemark_release(*rows). They are in
 * no allocator's memory, so asking changes no figure. No text is NULL. */
TIDEMARK_QUERY_(int tidemark_get_pools(const struct tidemark_pool_totals** rows, size_t* count),
                TIDEMARK_NO_ROWS_)
/* Oldest first. */
TIDEMARK_QUERY_(int tidemark_get_live_blocks(const char* pool, const struct tidemark_block** rows,
                                             size_t* count),
                (void)pool; TIDEMARK_NO_ROWS_)
/* Those whose free is still in the window, in the order of their frees. */
TIDEMARK_QUERY_(int tidemark_get_freed_blocks(const char* pool, const struct tidemark_block** rows,
                                              size_t* count),
                (void)pool; TIDEMARK_NO_ROWS_)
/* The `last` so many in the window, oldest first. */
TIDEMARK_QUERY_(int tidemark_get_events(const char* pool, size_t last,
                                        const struct tidemark_event** rows, size_t* count),
                (void)pool; (void)last; TIDEMARK_NO_ROWS_)
/* Longest total first. */
TIDEMARK_QUERY_(int tidemark_get_zones(const struct tidemark_zone_totals** rows, size_t* count),
                TIDEMARK_NO_ROWS_)
TIDEMARK_QUERY_(int tidemark_get_metrics(const struct tidemark_metric_totals** rows, size_t* count),
                TIDEMARK_NO_ROWS_)
TIDEMARK_QUERY_(int tidemark_get_counters(const struct tidemark_counter_value** rows,
                                          size_t* count),
                TIDEMARK_NO_ROWS_)
TIDEMARK_QUERY_(void tidemark_release(const void* rows), (void)rows)

/* How many allocations and frees the window holds: 4,096 at first, and at most 16,777,216. */
TIDEMARK_QUERY_(int tidemark_set_window(size_t events), (void)events; return ENOTSUP)
/* Starts totals, peaks, the window, zones, metrics and counters anew. Captures are not touched. */
TIDEMARK_QUERY_(int tidemark_reset(void), return ENOTSUP)

/* While paused, no thread's allocations or zones are recorded. Pauses do not nest. */
TIDEMARK_QUERY_(void tidemark_pause(void), (void)0)
TIDEMARK_QUERY_(void tidemark_resume(void), (void)0)
TIDEMARK_QUERY_(int tidemark_is_paused(void), return 0)

/* Writes one more capture file, beside TIDEMARK_OUTPUT. EBUSY if the last was not stopped. */
TIDEMARK_QUERY_(int tidemark_start_capture(const char* path), (void)path; return ENOTSUP)
/* EINVAL if none was started. */
TIDEMARK_QUERY_(int tidemark_stop_capture(void), return ENOTSUP)
/* Returns once all that was recorded is in the files, where it survives a crash of the app. */
TIDEMARK_QUERY_(int tidemark_flush(void), return ENOTSUP)

TIDEMARK_QUERY_(int tidemark_print_summary(FILE* out), (void)out; return ENOTSUP)
/* As `tidemark export` writes them. The first holds the events of the window. */
TIDEMARK_QUERY_(int tidemark_write_timeline_csv(const char* path), (void)path; return ENOTSUP)
TIDEMARK_QUERY_(int tidemark_write_zones_csv(const char* path), (void)path; return ENOTSUP)

/* clang-format on */

#ifdef __cplusplus
}
#endif

#endif
