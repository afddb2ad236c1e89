/* A library that knows nothing of Tidemark, but frees through the app's allocator. */
static void (*callback)(void);

void callAtExit(void (*function)(void)) { callback = function; }

__attribute__((destructor)) static void destroy(void) { callback(); }
