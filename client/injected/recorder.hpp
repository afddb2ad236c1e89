// How an injected library reaches the client of its process. It does not link one: children inherit
// the variables that inject it, and a child without Tidemark must stay as it is.
#pragma once

#include <tidemark/backend.h>

#include <string_view>

#include "client/injected/library.hpp"

namespace tidemark::client {

struct Recorder {
    Library library;
    TIDEMARK_REQUIRED(tidemark_access_any);
    TIDEMARK_REQUIRED(tidemark_alloc_on);
    TIDEMARK_REQUIRED(tidemark_device_snapshot);
    TIDEMARK_REQUIRED(tidemark_free_in);
    TIDEMARK_REQUIRED(tidemark_gpu_dropped);
    TIDEMARK_REQUIRED(tidemark_gpu_work);
    TIDEMARK_REQUIRED(tidemark_hide_own_memory);
    TIDEMARK_REQUIRED(tidemark_launch);
    TIDEMARK_REQUIRED(tidemark_mark);
    TIDEMARK_REQUIRED(tidemark_notice);
    TIDEMARK_REQUIRED(tidemark_notice_missed);
    TIDEMARK_REQUIRED(tidemark_now);
    TIDEMARK_REQUIRED(tidemark_out_of_memory);
    TIDEMARK_REQUIRED(tidemark_pool);
    TIDEMARK_REQUIRED(tidemark_reserved);
    TIDEMARK_REQUIRED(tidemark_running_fiber);
    TIDEMARK_REQUIRED(tidemark_thread_name);
    TIDEMARK_REQUIRED(tidemark_zone_begin);
    TIDEMARK_REQUIRED(tidemark_zone_end);
    TIDEMARK_REQUIRED(tidemark_zone_span);
};

inline const Recorder& recorder() {
    static const Recorder found = [] {
        const Recorder global{{RTLD_DEFAULT}};
        if (global.library.missing == nullptr) return global;
        // A plug-in, such as a Python extension, keeps its libraries out of the global scope.
        void* const local = dlopen("libtidemark.so.0", RTLD_LAZY | RTLD_NOLOAD);
        return local != nullptr ? Recorder{{local}} : global;
    }();
    return found;
}

inline bool hasRecorder() { return recorder().library.missing == nullptr; }

inline tidemark_text textOf(std::string_view text) { return {text.data(), text.size()}; }

inline void notice(std::string_view line) { recorder().tidemark_notice(textOf(line)); }
inline void noticeMissed(std::string_view line) { recorder().tidemark_notice_missed(textOf(line)); }

// What this thread takes from malloc meanwhile is not the app's.
class HiddenMemory {
public:
    HiddenMemory() = default;
    HiddenMemory(const HiddenMemory&) = delete;
    HiddenMemory& operator=(const HiddenMemory&) = delete;
    ~HiddenMemory() { recorder().tidemark_hide_own_memory(before_); }

private:
    int before_ = recorder().tidemark_hide_own_memory(1);
};

}  // namespace tidemark::client
