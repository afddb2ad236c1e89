// Tidemark's macros for C++17: all of <tidemark/tidemark.h>, scopes and allocators.
#ifndef TIDEMARK_TIDEMARK_HPP
#define TIDEMARK_TIDEMARK_HPP

#include <tidemark/tidemark.h>
#include <tidemark/allocator.hpp>
#include <tidemark/new_delete.hpp>
#if __has_include(<memory_resource>)  // libc++ before 16 has none
#include <tidemark/memory_resource.hpp>
#endif

#include <string_view>

// Lets every macro take a std::string or std::string_view.
TIDEMARK_INLINE_ tidemark_text tidemark_text_of(std::string_view text) {
    return {text.data(), text.size()};
}

#ifdef TIDEMARK_ENABLE

// Times the rest of the enclosing scope, and counts what this thread or fiber allocates in it.
#define TIDEMARK_ZONE(name) TIDEMARK_SCOPE_(tidemark_zone_begin, tidemark_zone_end, name)
// The blocks that this thread or fiber allocates in the rest of the enclosing scope belong to
// `name`. Owners nest: "level" around "textures" gives "level/textures".
#define TIDEMARK_OWNER(name) TIDEMARK_SCOPE_(tidemark_owner_begin, tidemark_owner_end, name)

#define TIDEMARK_PASTE_(a, b) a##b
#define TIDEMARK_JOIN_(a, b) TIDEMARK_PASTE_(a, b)
#define TIDEMARK_SCOPE_(begin, end, name)                                                    \
    const ::tidemark::detail::Scope<begin, end> TIDEMARK_JOIN_(tidemarkScope, __COUNTER__) { \
        tidemark_text_of(name)                                                               \
    }

namespace tidemark::detail {

template <void (*Begin)(tidemark_text), void (*End)()>
class Scope {
public:
    explicit Scope(tidemark_text name) { Begin(name); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { End(); }
};

}  // namespace tidemark::detail

#else

#define TIDEMARK_ZONE(name) TIDEMARK_ZONE_BEGIN(name)
#define TIDEMARK_OWNER(name) TIDEMARK_OWNER_BEGIN(name)

#endif

#endif
