// For a process of Tidemark's own, which has inherited the limits that were meant for the app.
#pragma once

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

namespace tidemark::client {

// Each recorded process takes about ten descriptors, and address space for its rings.
inline void raiseOwnLimits() {
    for (const auto resource : {RLIMIT_NOFILE, RLIMIT_AS}) {
        rlimit limit{};
        getrlimit(resource, &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

// By default glibc reserves 72 MiB for each thread's heap and stack, which soon uses up a limit.
// Returns the most that the limit can be raised to.
inline rlim_t fitIntoAddressSpace(std::size_t threadStackBytes) {
    rlimit limit{};
    getrlimit(RLIMIT_AS, &limit);
    if (limit.rlim_max == RLIM_INFINITY) return limit.rlim_max;
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, threadStackBytes);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    return limit.rlim_max;
}

}  // namespace tidemark::client
