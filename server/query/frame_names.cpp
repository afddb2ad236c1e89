#include "server/query/frame_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "protocol/records.hpp"
#include "server/base/format.hpp"
#include "server/base/words.hpp"
#include "server/query/function_name.hpp"
#include "server/query/torch_frames.hpp"

namespace tidemark::server {
namespace {

// Also a program's own wrappers, such as xmalloc, sqlite3_realloc64 and zmalloc_usable.
bool namesAnAllocator(std::string name) {
    name.erase(std::min(name.find("_usable"), name.find_last_not_of("0123456789_") + 1));
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    const Words endings{"malloc",       "calloc",         "realloc",    "memalign",
                        "operator new", "operator new[]", "::allocate", "::do_allocate"};
    return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

bool liesIn(const SourceFrame& frame, std::string_view part) {
    return frame.file.find(part) != std::string::npos;
}

// These frames show only where jemalloc was inlined into the program.
bool isInJemalloc(const SourceFrame& frame, std::string_view name) {
    return startsWithAny(name, {"je_", "_rjem_", "do_rallocx"}) || liesIn(frame, "jemalloc/src/") ||
           liesIn(frame, "/jemalloc/internal/") || frame.file.ends_with("src/jemalloc.c");
}

// Rust's standard library, and the way from there to the program's global allocator.
bool isRustPlumbing(const SourceFrame& frame, std::string_view name) {
    return frame.file.starts_with("/rustc/") || name.find("GlobalAlloc") != name.npos ||
           name.find("__rust_") != name.npos ||
           startsWithAny(name, {"alloc::alloc::", "alloc::raw_vec::"});
}

// It is linked statically as a rule.
bool isCudaRuntime(std::string_view name) {
    return startsWithAny(name, {"libcudart_static_", "__cudart"}) ||
           (name.size() > 4 && name.starts_with("cuda") && name[4] >= 'A' && name[4] <= 'Z');
}

bool isPython(const SourceFrame& frame) {
    return frame.module.empty() && frame.offset >= protocol::kSourceOffset;
}

// The import machinery, and Tidemark's own module.
bool isPythonPlumbing(const SourceFrame& frame) {
    const std::string_view folder = std::string_view(frame.file).substr(0, frame.file.rfind('/'));
    return isImportMachinery(frame) ||
           (fileName(folder) == "tidemark" &&
            startsWithAny(fileName(frame.file), {"_", "torch.py", "cupy.py"}));
}

bool isTellingPython(const SourceFrame& frame) {
    return isPython(frame) && !isPythonPlumbing(frame);
}

bool isInstalledPython(const SourceFrame& frame) {
    return isTellingPython(frame) && liesIn(frame, "-packages/");
}

// Frames that say nothing get no name. It stops at the first that is someone else's.
std::optional<std::size_t> torchHeadlineOf(const std::vector<SourceFrame>& frames) {
    std::vector<std::string> functions;
    for (const SourceFrame& frame : frames) {
        std::string& function = functions.emplace_back(bareFunctionName(frame.function));
        if (isInTorch(function)) continue;
        if (!function.empty() && !isPlumbing(frame)) break;
        function.clear();
    }
    return torchHeadline(functions);
}

bool isSameCall(const SourceFrame& a, const SourceFrame& b) {
    return placeOfCall(a) == placeOfCall(b) && a.file == b.file && a.function == b.function &&
           a.module == b.module;
}

// Whether `caller` says all that `frame` would.
bool standsFor(const SourceFrame& caller, const SourceFrame& frame) {
    if (caller.module != frame.module) return false;
    if (isSameCall(caller, frame)) return true;
    const bool inLibrary = fileName(frame.module).find(".so") != std::string_view::npos;
    return inLibrary && frame.file.empty() && caller.file.empty() && frame.function.empty();
}

}  // namespace

bool isOwnPython(const SourceFrame& frame) {
    const bool launches =
        frame.function == "<module>" && liesIn(frame, "/bin/") && !frame.file.ends_with(".py");
    return isTellingPython(frame) && !launches && !frame.file.starts_with("<frozen ") &&
           !liesIn(frame, "-packages/") && !liesIn(frame, "/lib/python3.") &&
           !liesIn(frame, "/lib64/python3.");
}

bool isImportMachinery(const SourceFrame& frame) {
    return frame.file.starts_with("<frozen importlib");
}

bool isPlumbing(const SourceFrame& frame) {
    if (frame.isMark()) return true;
    if (isPython(frame)) return isPythonPlumbing(frame);
    if (startsWithAny(fileName(frame.module),
                      {"libc.so", "libstdc++.so", "libc++.so", "ld-linux", "libpthread.so",
                       "libtidemark", "libcupti.so", "libcuda.so", "libcudart.so"})) {
        return true;
    }
    if (liesIn(frame, "/include/c++/") || (liesIn(frame, "/include/") && liesIn(frame, "/bits/")))
        return true;
    // massif gives a frame its source file or its module, but never both.
    const Words glibcsAllocator{"malloc.c",   "mmap.c", "mmap64.c", "mremap.c",
                                "morecore.c", "brk.c",  "sbrk.c"};
    if (frame.module.empty() && std::ranges::count(glibcsAllocator, frame.file) > 0) return true;
    const std::string name = bareFunctionName(frame.function);
    return name == "_start" || name == "??" || name == "execute_native_thread_routine" ||
           startsWithAny(name, {"std::", "__gnu_cxx::", "__libc_", "tidemark::detail::"}) ||
           isCudaRuntime(name) || namesAnAllocator(name) || isInJemalloc(frame, name) ||
           isRustPlumbing(frame, name) || isTorchPlumbing(name);
}

std::string shortFunction(const SourceFrame& frame) {
    if (frame.isMark()) return std::string(stackEndLabel(frame.markedEnd()));
    if (isPython(frame)) return frame.function;
    if (!frame.function.empty()) return shortTorchName(bareFunctionName(frame.function));
    if (frame.module.empty()) return fmt::format("{:#x}", frame.offset);
    return fmt::format("{}+{:#x}", fileName(frame.module), frame.offset);
}

std::string repeatsInWords(std::uint32_t repeats, bool vary) {
    return repeats > 1 ? (vary ? " up to ×" : " ×") + formatCount(repeats) : "";
}

std::string shortLocation(const SourceFrame& frame) {
    if (frame.file.empty()) return std::string(fileName(frame.module));
    if (frame.line == 0) return std::string(fileName(frame.file));
    return fmt::format("{}:{}", fileName(frame.file), frame.line);
}

std::uint64_t placeOfCall(const SourceFrame& frame) {
    return frame.line != 0 ? frame.line : frame.offset;
}

HeadlineRank headlineRank(const SourceFrame& frame) {
    if (isOwnPython(frame)) return HeadlineRank::OwnPython;
    if (isInstalledPython(frame)) return HeadlineRank::InstalledPython;
    if (isTellingPython(frame)) return HeadlineRank::OtherPython;
    if (isPython(frame)) return HeadlineRank::PythonPlumbing;
    if (isPlumbing(frame)) return HeadlineRank::Plumbing;
    return frame.function.empty() ? HeadlineRank::Nameless : HeadlineRank::Named;
}

std::size_t headlineFrame(const std::vector<SourceFrame>& frames) {
    // Python's frames outrank all others, and are much quicker to judge.
    const bool hasPython = std::ranges::any_of(frames, isPython);
    if (!hasPython)
        if (const std::optional<std::size_t> inTorch = torchHeadlineOf(frames)) return *inTorch;
    const HeadlineRank bestPossible = hasPython ? HeadlineRank::OwnPython : HeadlineRank::Named;
    std::pair best(HeadlineRank::Plumbing, std::size_t{0});
    for (std::size_t index = 0; index < frames.size() && best.first != bestPossible; ++index)
        if (isPython(frames[index]) == hasPython)
            best = std::min(best, std::pair(headlineRank(frames[index]), index));
    return best.second;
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
