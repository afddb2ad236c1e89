#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "protocol/records.hpp"
#include "server/text/format.hpp"
#include "server/text/function_name.hpp"

namespace tidemark::server {
namespace {

using Words = std::initializer_list<std::string_view>;

std::string_view fileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool startsWithAny(std::string_view text, Words prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

// Also a program's own wrappers, such as xmalloc and sqlite3_realloc64.
bool namesAnAllocator(std::string name) {
    name.erase(name.find_last_not_of("0123456789_") + 1);
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    const Words endings{"malloc",       "calloc",         "realloc",    "memalign",
                        "operator new", "operator new[]", "::allocate", "::do_allocate"};
    return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

bool isPython(const SourceFrame& frame) {
    return frame.module.empty() && frame.offset >= protocol::kSourceOffset;
}

bool isImportMachinery(const SourceFrame& frame) {
    return frame.file.starts_with("<frozen importlib");
}

// Python code from outside its standard library.
bool isOwnPython(const SourceFrame& frame) {
    const auto liesIn = [&](const char* part) {
        return frame.file.find(part) != std::string::npos;
    };
    return isPython(frame) && !frame.file.starts_with("<frozen ") &&
           (liesIn("-packages/") || !(liesIn("/lib/python3.") || liesIn("/lib64/python3.")));
}

bool isPlumbing(const SourceFrame& frame) {
    if (isPython(frame)) return isImportMachinery(frame);
    if (startsWithAny(fileName(frame.module), {"libc.so", "libstdc++.so", "libc++.so", "ld-linux",
                                               "libpthread.so", "libtidemark"})) {
        return true;
    }
    if (frame.file.find("/include/c++/") != std::string::npos) return true;
    const std::string name = bareFunctionName(frame.function);
    return name == "_start" || startsWithAny(name, {"std::", "__gnu_cxx::", "__libc_"}) ||
           namesAnAllocator(name);
}

// Whether `caller` says all that `frame` would.
bool standsFor(const SourceFrame& caller, const SourceFrame& frame) {
    if (caller.module != frame.module) return false;
    if (caller.offset == frame.offset && caller.function == frame.function) return true;
    const bool inLibrary = fileName(frame.module).find(".so") != std::string_view::npos;
    return inLibrary && frame.file.empty() && caller.file.empty() && frame.function.empty();
}

}  // namespace

std::string shortFunction(const SourceFrame& frame) {
    if (isPython(frame)) return frame.function;
    if (!frame.function.empty()) return bareFunctionName(frame.function);
    if (frame.module.empty()) return fmt::format("{:#x}", frame.offset);
    return fmt::format("{}+{:#x}", fileName(frame.module), frame.offset);
}

std::string shortLocation(const SourceFrame& frame) {
    if (frame.file.empty()) return std::string(fileName(frame.module));
    if (frame.line == 0) return std::string(fileName(frame.file));
    return fmt::format("{}:{}", fileName(frame.file), frame.line);
}

std::size_t headlineFrame(const std::vector<SourceFrame>& frames) {
    auto found = std::ranges::find_if(frames, isOwnPython);
    if (found == frames.end()) found = std::ranges::find_if(frames, isPython);
    if (found == frames.end()) {
        found = std::ranges::find_if(frames, [](const SourceFrame& frame) {
            return !frame.function.empty() && !isPlumbing(frame);
        });
    }
    if (found == frames.end()) found = std::ranges::find_if_not(frames, isPlumbing);
    return found == frames.end() ? 0 : found - frames.begin();
}

std::vector<SourceFrame> tellingFrames(const std::vector<SourceFrame>& frames) {
    if (frames.empty()) return {};
    const std::size_t headline = headlineFrame(frames);
    std::vector<SourceFrame> telling{frames[headline]};
    for (const SourceFrame& frame : std::span(frames).subspan(headline + 1)) {
        if (isPlumbing(frame)) continue;
        if (standsFor(frame, telling.back())) telling.pop_back();
        telling.push_back(frame);
    }
    return telling;
}

}  // namespace tidemark::server
