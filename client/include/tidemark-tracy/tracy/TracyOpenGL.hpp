// Tracy's macros for OpenGL, which record nothing. TIDEMARK_KERNEL reports GPU work.
#ifndef TIDEMARK_TRACY_OPENGL_HPP
#define TIDEMARK_TRACY_OPENGL_HPP

#include "Tracy.hpp"

#define TracyGpuContext TracyNoop
#define TracyGpuCollect TracyNoop
#define TracyGpuContextName(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuZone(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuZoneC(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuZoneS(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuZoneCS(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuNamedZone(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuNamedZoneC(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuNamedZoneS(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuNamedZoneCS(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuZoneTransient(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyGpuZoneTransientS(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)

#endif
