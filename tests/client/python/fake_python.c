/* Passes for a free-threaded CPython of the version in FAKE_PYTHON. */
#include <stdlib.h>

#pragma GCC visibility push(default)
const char* version(void) __asm__("Py_GetVersion");
void onlyIfFreeThreaded(void) __asm__("_Py_DecRefShared");

const char* version(void) { return getenv("FAKE_PYTHON"); }
void onlyIfFreeThreaded(void) {}
