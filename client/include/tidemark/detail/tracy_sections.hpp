// Tracy's sections: named spans of time that need not nest, and may end on another thread. Each is
// kept here until it ends, and is then recorded as a zone that the app has timed.
#ifndef TIDEMARK_DETAIL_TRACY_SECTIONS_HPP
#define TIDEMARK_DETAIL_TRACY_SECTIONS_HPP

#include <stdarg.h>
#include <stdio.h>
#include <atomic>

#include "../backend.h"

namespace tidemark {
namespace detail {

// Exported, so that a section may begin in one of an app's binaries and end in another.
class __attribute__((visibility("default"))) TracySections {
public:
    // Returns 0 if there is no room.
    __attribute__((format(printf, 1, 0))) static uint32_t enter(const char* format,
                                                                va_list arguments) {
        for (uint32_t tries = 0; tries < kMostOpen; ++tries) {
            const uint32_t id = table().lastId++ % (kEnding - 1) + 1;
            Section& section = table().sections[id % kMostOpen];
            uint32_t unused = 0;
            if (!section.id.compare_exchange_strong(unused, id)) continue;
            if (vsnprintf(section.name, sizeof section.name, format, arguments) < 0)
                section.name[0] = '\0';
            section.start = tidemark_now();
            return id;
        }
        tidemark_notice(tidemark_text_of(
            "Over 256 of Tracy's sections were open at one time, so some were left out."));
        return 0;
    }

    static void leave(uint32_t id) {
        Section& section = table().sections[id % kMostOpen];
        if (id == 0 || !section.id.compare_exchange_strong(id, kEnding)) return;
        tidemark_zone_span(tidemark_text_of(section.name), section.start, tidemark_now());
        section.id = 0;
    }

private:
    static constexpr uint32_t kMostOpen = 256;
    static constexpr uint32_t kEnding = 0x80000000;

    struct Section {
        std::atomic<uint32_t> id;
        int64_t start;
        char name[256];
    };
    struct Table {
        std::atomic<uint32_t> lastId;
        Section sections[kMostOpen];
    };

    static Table& table() {
        static Table all;
        return all;
    }
};

}  // namespace detail
}  // namespace tidemark

#endif
