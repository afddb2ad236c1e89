// Tracy's macros for OpenCL, which record nothing. TIDEMARK_KERNEL reports GPU work.
#ifndef TIDEMARK_TRACY_OPENCL_HPP
#define TIDEMARK_TRACY_OPENCL_HPP

#include "Tracy.hpp"

#define TracyCLContext(...) (TIDEMARK_TRACY_IGNORE_(__VA_ARGS__), nullptr)
#define TracyCLDestroy(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLContextName(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLCollect(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLZoneSetEvent(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLNamedZoneSetEvent(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLZone(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLZoneC(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLZoneS(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLZoneCS(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyCLNamedZone(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyCLNamedZoneC(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyCLNamedZoneS(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyCLNamedZoneCS(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyCLZoneTransient(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyCLZoneTransientS(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)

namespace tracy {
class OpenCLCtx;
}
using TracyCLCtx = tracy::OpenCLCtx*;

#endif
