// The release of Tracy whose macros and calls these headers have.
#ifndef TIDEMARK_TRACY_VERSION_HPP
#define TIDEMARK_TRACY_VERSION_HPP

namespace tracy {
namespace Version {

constexpr int Major = 0;
constexpr int Minor = 14;
constexpr int Patch = 0;

}  // namespace Version
}  // namespace tracy

#endif
