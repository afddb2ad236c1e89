// The variable that Tracy's zone macros declare.
#ifndef TIDEMARK_TRACY_SCOPED_HPP
#define TIDEMARK_TRACY_SCOPED_HPP

#include "TracyProfiler.hpp"

namespace tracy {

// A zone keeps the name that it began with, and has no text, colour or value.
class UnrecordedZone {
public:
    [[gnu::always_inline]] void Text(const char* /*text*/, size_t /*size*/) const {}
    [[gnu::always_inline]] void Name(const char* /*text*/, size_t /*size*/) const {}
    [[gnu::always_inline]] void Color(uint32_t /*color*/) const {}
    [[gnu::always_inline]] void Value(uint64_t /*value*/) const {}
    template <class... Arguments>
    void TextFmt(const char* /*format*/, const Arguments&... /*arguments*/) const {}
    template <class... Arguments>
    void NameFmt(const char* /*format*/, const Arguments&... /*arguments*/) const {}

    [[gnu::always_inline]] bool IsActive() const { return TIDEMARK_TRACY_RECORDS_ != 0; }
};

class ScopedZone : public UnrecordedZone {
public:
    [[gnu::always_inline]] ScopedZone(const char* name, const char* function, bool active)
        : active_(active) {
        if (active_) TIDEMARK_ZONE_BEGIN(name != nullptr ? name : function);
    }

    // Programs with macros of their own use these.
    [[gnu::always_inline]] ScopedZone(const SourceLocationData* location, int32_t /*depth*/ = -1,
                                      bool active = true)
        : ScopedZone(location->name, location->function, active) {}
    [[gnu::always_inline]] ScopedZone(uint32_t /*line*/, const char* /*file*/, size_t /*fileSize*/,
                                      const char* function, size_t functionSize, const char* name,
                                      size_t nameSize, uint32_t /*color*/, int32_t /*depth*/ = -1,
                                      bool active = true)
        : active_(active) {
        if (active_)
            TIDEMARK_CALL_(tidemark_zone_begin(name != nullptr && nameSize != 0
                                                   ? tidemark_tracy_text(name, nameSize)
                                                   : tidemark_tracy_text(function, functionSize)));
    }
    [[gnu::always_inline]] ScopedZone(uint32_t line, const char* file, size_t fileSize,
                                      const char* function, size_t functionSize, const char* name,
                                      size_t nameSize, int32_t depth, bool active = true)
        : ScopedZone(line, file, fileSize, function, functionSize, name, nameSize, 0U, depth,
                     active) {}

    ScopedZone(const ScopedZone&) = delete;
    ScopedZone& operator=(const ScopedZone&) = delete;
    [[gnu::always_inline]] ~ScopedZone() {
        if (active_) TIDEMARK_ZONE_END();
    }

    [[gnu::always_inline]] bool IsActive() const { return active_ && UnrecordedZone::IsActive(); }

private:
    bool active_;
};

}  // namespace tracy

// Programs reach the zone of ZoneScoped by this name, and some declare their own with it. The
// compiler must not warn that those hide this one.
#pragma GCC system_header
#ifdef TIDEMARK_TRACY_ON_
static constexpr tracy::UnrecordedZone
    ___tracy_scoped_zone{};  // NOLINT(bugprone-reserved-identifier)
#endif

#endif
