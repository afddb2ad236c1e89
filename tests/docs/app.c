/* The ./app of the manual's commands: 30 steps, with a leak in each. */
#include <stdlib.h>
#include <tidemark/tidemark.h>

static void remember(void) {
    void* const kept = malloc(1000);
    TIDEMARK_ALLOC(kept, 1000);
}

int main(void) {
    for (int step = 0; step < 30; ++step) {
        TIDEMARK_ZONE_BEGIN("parse");
        remember();
        TIDEMARK_ZONE_END();
        TIDEMARK_STEP();
    }
}
