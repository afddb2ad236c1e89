#include "server/output/export/earlier_export.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <set>

#include "server/model/capture.hpp"
#include "server/output/export/writers.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

using Roots = std::set<std::string_view>;

// The first frame of each line. There are none unless the lines are as writeFoldedStacks() makes
// them: "frame;frame WEIGHT", with each stack once and in order, and with no weight of 0.
Roots rootsOfFoldedLines(std::string_view text) {
    Roots roots;
    for (std::string_view before; !text.empty();) {
        const std::string_view line = text.substr(0, text.find('\n'));
        const std::size_t space = line.find_last_not_of("0123456789");
        if (line.size() == text.size() || space == std::string_view::npos || line[space] != ' ' ||
            space + 1 == line.size() || line[space + 1] == '0')
            return {};
        const std::string_view stack = line.substr(0, space);
        if (stack <= before) return {};
        roots.insert(stack.substr(0, stack.find(';')));
        before = stack;
        text.remove_prefix(line.size() + 1);
    }
    return roots;
}

// A pool, a stack's mark, a program's entry, or a frame with no symbol. perf's lines start with a
// program's name.
bool isUsualRoot(std::string_view root) {
    return (root.starts_with('[') && root.ends_with(']') && root != "[unknown]") ||
           root == "_start" || root.find("+0x") != std::string_view::npos;
}

}  // namespace

// Ours starts with its first two strings, and names its sample types next. Go and pprof itself put
// the strings last.
bool isPprofExport(int file) {
    using namespace std::string_view_literals;
    const int copy = ::fcntl(file, F_DUPFD_CLOEXEC, 0);
    gzFile packed = gzdopen(copy, "r");
    if (packed == nullptr) {
        ::close(copy);
        return false;
    }
    std::array<char, 128> bytes{};
    gzread(packed, bytes.data(), bytes.size());
    gzclose(packed);
    const std::string_view start(bytes.data(), bytes.size());
    return start.starts_with("\x32\0\x32"sv) && start.find("inuse_space") != std::string_view::npos;
}

bool isFoldedExport(int file, const Capture& capture) {
    constexpr std::size_t kMostBytes = 4 << 20;
    std::string text(kMostBytes, '\0');
    text.resize(std::max<ssize_t>(::pread(file, text.data(), text.size(), 0), 0));
    if (text.size() == kMostBytes) text.resize(text.rfind('\n') + 1);
    const Roots roots = rootsOfFoldedLines(text);
    if (roots.empty()) return false;
    if (std::ranges::any_of(roots, isUsualRoot)) return true;
    const auto& stacks = capture.catalog.stacks;
    for (StackIndex stack = 1; stack < stacks.size(); ++stack) {
        if (stacks[stack].caller != 0) continue;
        const std::vector<SourceFrame> frames = framesOf(capture, stack);
        if (!frames.empty() && roots.contains(foldedName(shortFunction(frames.back()))))
            return true;
    }
    return false;
}

}  // namespace tidemark::server
