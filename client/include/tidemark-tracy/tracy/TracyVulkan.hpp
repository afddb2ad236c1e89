// Tracy's macros for Vulkan, which record nothing. TIDEMARK_KERNEL reports GPU work.
#ifndef TIDEMARK_TRACY_VULKAN_HPP
#define TIDEMARK_TRACY_VULKAN_HPP

#include "Tracy.hpp"

#define TracyVkContext(...) (TIDEMARK_TRACY_IGNORE_(__VA_ARGS__), nullptr)
#define TracyVkContextCalibrated(...) (TIDEMARK_TRACY_IGNORE_(__VA_ARGS__), nullptr)
#define TracyVkContextHostCalibrated(...) (TIDEMARK_TRACY_IGNORE_(__VA_ARGS__), nullptr)
#define TracyVkDestroy(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkContextName(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkCollect(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkCollectHost(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkZone(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkZoneC(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkZoneS(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkZoneCS(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyVkNamedZone(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyVkNamedZoneC(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyVkNamedZoneS(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyVkNamedZoneCS(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyVkZoneTransient(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)
#define TracyVkZoneTransientS(context, variable, ...) TIDEMARK_TRACY_IGNORE_(context, __VA_ARGS__)

namespace tracy {
class VkCtx;
}
using TracyVkCtx = tracy::VkCtx*;

#endif
