#include <tidemark/tidemark.h>

void callAtExit(void (*function)(void));

static char block[8];

static void release(void) { TIDEMARK_FREE(block); }

int main(void) {
    TIDEMARK_ALLOC(block, sizeof block);
    callAtExit(release);
}
