#include <stdlib.h>
#include <tidemark/tidemark.h>

int main(void) {
    char *kept = malloc(4096), *freed = malloc(100);
    TIDEMARK_ALLOC(kept, 4096); /* the report names this line as a leak */
    TIDEMARK_ALLOC(freed, 100);
    TIDEMARK_FREE(freed);
    free(freed);
}
