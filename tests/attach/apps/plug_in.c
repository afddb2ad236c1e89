// A library that allocates as it is opened, called and closed.
#include <stdlib.h>

static int* volatile kept;

__attribute__((constructor)) static void openUp(void) {
    kept = malloc(sizeof *kept);
    *kept = 21;
}

__attribute__((destructor)) static void closeDown(void) { free(kept); }

__attribute__((visibility("default"))) int answer(void) { return 2 * *kept; }
