#include "client/system/cpus.hpp"

#include <sched.h>

namespace tidemark::client {

void stepAsideFrom(int cpu) {
    cpu_set_t allowed;
    if (cpu < 0 || cpu != sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(cpu, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace tidemark::client
