#include <stdio.h>
#include <stdlib.h>
#include <tidemark/tidemark.h>

static int calls;

static char* reallocate(char* block, size_t size) {
    ++calls;
    if (size > 10000) return NULL;
    if (size != 0) return realloc(block, size);
    free(block);
    return NULL;
}

void resizeInC(void) {
    static char* kept;
    char* block = NULL;
    block = TIDEMARK_RESIZE_IN("text", block, 0, 20000, reallocate(block, 20000));
    block = TIDEMARK_RESIZE_IN("text", block, 0, 100, reallocate(block, 100));
    block = TIDEMARK_RESIZE_IN("text", block, 100, 5000, reallocate(block, 5000));
    block = TIDEMARK_RESIZE_IN("text", block, 5000, 0, reallocate(block, 0));

    kept = TIDEMARK_RESIZE(block, 0, 30, reallocate(block, 30));
    kept = TIDEMARK_RESIZE(kept, 30, 30, kept);
    block = TIDEMARK_RESIZE(kept, 30, 20000, reallocate(kept, 20000));
    printf("calls=%d failed=%d\n", calls, block == NULL);
}
