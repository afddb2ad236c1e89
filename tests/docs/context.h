/* What the manual's C fragments take for granted. */
#pragma once

#include <stdlib.h>
#include <tidemark/tidemark.h>

#define resize realloc
#define CONTEXT                                                      \
    const size_t size = 16, oldSize = 0, newSize = 32, bytes = 4096; \
    const int device = 0, stream = 7, texture = 1, sky = 2;          \
    const int64_t start = TIDEMARK_NOW(), end = TIDEMARK_NOW();      \
    char* const text = NULL;                                         \
    void* const block = NULL;
