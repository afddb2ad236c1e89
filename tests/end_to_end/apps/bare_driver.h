/* A stand-in for libcuda.so.1 that has no symbols or unwind tables, and keeps host memory. */
#pragma once

#include <stddef.h>

/* Keeps 1 MiB from malloc and 2 MiB from mmap. Its own thread loses 256 KiB. */
void driverStart(void);
/* Keeps `bytes` more, and then runs `callback` unless it is null. */
void driverLaunch(size_t bytes, void (*callback)(void));
/* These lie in a range that the driver has reserved. Only the pinned blocks are mapped. */
void* driverAllocatePinned(size_t bytes);
void driverFreePinned(void* block, size_t bytes);
void* driverAllocateOnDevice(size_t bytes);
void driverRegister(void* start, size_t bytes);
void driverUnregister(void* start);
