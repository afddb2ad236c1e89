/* What a hook for a GPU runtime or a framework needs beyond <tidemark/tidemark.h>. Tidemark's own
 * CUDA, NVTX and PyTorch hooks use nothing else. These are functions, so they need the library. */
#ifndef TIDEMARK_BACKEND_H
#define TIDEMARK_BACKEND_H

#include "tidemark.h"

#ifdef __cplusplus
extern "C" {
#endif

enum tidemark_access_kind {
    TIDEMARK_ACCESS_USE,
    TIDEMARK_ACCESS_READ,
    TIDEMARK_ACCESS_WRITE,
    TIDEMARK_ACCESS_POSSIBLE /* the word may or may not be a pointer that the kernel follows */
};

enum tidemark_work_kind { TIDEMARK_WORK_KERNEL, TIDEMARK_WORK_COPY, TIDEMARK_WORK_MEMSET };

struct tidemark_work {
    enum tidemark_work_kind kind;
    int device;
    uint64_t stream;
    struct tidemark_text name;
    int64_t start; /* on the clock of tidemark_now() */
    int64_t end;
    uint64_t bytes;
    uint64_t correlation; /* as given to tidemark_launch(), or 0 */
    uint32_t grid[3];
    uint32_t block[3];
};

/* A block with its `kind`, such as "pitched", and the stream that it was made on, or 0. */
TIDEMARK_API_ void tidemark_alloc_on(struct tidemark_text pool, uint64_t address, uint64_t size,
                                     struct tidemark_text label, struct tidemark_text kind,
                                     uint64_t stream);

/* Notes the stack and zone of the call that asks for GPU work. The last 65,536 are remembered. */
TIDEMARK_API_ void tidemark_launch(uint64_t correlation);
/* Finished work, from any thread and in any order. */
TIDEMARK_API_ void tidemark_gpu_work(const struct tidemark_work* work);
TIDEMARK_API_ void tidemark_gpu_dropped(uint64_t records);

/* An access to the innermost live block that holds each word, in any pool but `malloc` and `mmap`.
 * Words that point into none are ignored. `correlation` is 0 for a use on the host. */
TIDEMARK_API_ void tidemark_access_any(enum tidemark_access_kind kind, const uint64_t* words,
                                       size_t count, uint64_t correlation);

TIDEMARK_API_ void tidemark_device_snapshot(int device, uint64_t freeBytes, uint64_t totalBytes);

/* One line on what is not being recorded, and why. It is kept in the capture, once, and shown by
 * `tidemark run`, the report and the viewer. */
TIDEMARK_API_ void tidemark_notice(struct tidemark_text line);
/* The same where allocations go unrecorded. The capture is then incomplete, and fails
 * `tidemark check`. */
TIDEMARK_API_ void tidemark_notice_missed(struct tidemark_text line);

/* A number for the fiber that this thread is running, or 0 if it runs none. It is for a hook that
 * keeps a list of the zones that it has begun. */
TIDEMARK_API_ uint64_t tidemark_running_fiber(void);

/* Sets whether `tidemark run` leaves out what this thread gets from malloc and mmap, and returns
 * the last setting. It keeps a hook's own memory out of the capture. Any thread may free that. */
TIDEMARK_API_ int tidemark_hide_own_memory(int hide);

#ifdef __cplusplus
}
#endif

#endif
