#include "server/report/leak_summary.hpp"

#include <fmt/core.h>

#include "server/leaks/leaks.hpp"
#include "server/leaks/python_lines.hpp"
#include "server/report/answers.hpp"
#include "server/report/caveats.hpp"
#include "server/report/stack_lines.hpp"
#include "server/session/shortcut.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {
namespace {

std::string describeLeaks(const Capture& capture, const Holders& leaks, bool estimate) {
    if (leaks.groups.empty()) return estimate ? "no leaks among the samples" : "no leaks";
    std::string text = fmt::format("leaked {} in {}", markedIf(estimate, formatBytes(leaks.bytes)),
                                   markedIf(estimate, formatCount(leaks.count, "block")));
    const StackIndex stack = joinByPythonLine(capture, leaks).groups.front().stack;
    if (stack == 0) return text;
    const StackLine line = stackSummary(capture, stack);
    return fmt::format("{}, most by {} ({})", text, line.function, line.location);
}

}  // namespace

std::string summariseLeaks(const std::filesystem::path& path, const Suppressions& rules) {
    const CapturePtr capture = readFromLastCheckpoint(path);
    const Leaks leaks = findLeaks(*capture, rules);
    const bool estimate = isEstimate(overviewOf(*capture));
    std::string text = describeLeaks(*capture, leaks.leaked, estimate);
    if (leaks.runtime.bytes > 0)
        text += "; the runtimes keep " + markedIf(estimate, formatBytes(leaks.runtime.bytes));
    if (leaks.suppressed.bytes > 0)
        text += "; suppressions hid " + markedIf(estimate, formatBytes(leaks.suppressed.bytes));
    if (const PoolInfo* tensors = largestTensorPool(overviewOf(*capture))) {
        const BlockSet set{.scope = {Scope::Kind::Pool, tensors->totals.key}};
        text += fmt::format("; {}: peak {}, {}", tensors->definition.name,
                            formatBytes(tensors->totals.peakBytes),
                            describeLeaks(*capture, findLeaks(*capture, rules, set).leaked, false));
    }
    return text;
}

}  // namespace tidemark::server
