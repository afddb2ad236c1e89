#include "server/query/folded_paths.hpp"

#include <algorithm>
#include <array>

namespace tidemark::server {

FoldedPaths::Path FoldedPaths::add(Path outer, std::uint32_t level, std::uint32_t repeats) {
    steps_.push_back({outer, level, repeats, steps_[outer].depth + 1});
    return static_cast<Path>(steps_.size() - 1);
}

FoldedPaths::Path FoldedPaths::addFolding(Path outer, std::uint32_t level, std::uint32_t repeats) {
    std::array<Step, 2 * kLongestCycle> last{{{outer, level, repeats}}};  // innermost first
    std::size_t known = 1;
    const auto reach = [&](std::size_t count) {
        for (; known < count; ++known) last[known] = steps_[last[known - 1].outer];
    };
    const std::size_t longest = std::min<std::size_t>(kLongestCycle, (steps_[outer].depth + 1) / 2);
    for (std::size_t cycle = 1; cycle <= longest; ++cycle) {
        reach(cycle + 1);
        if (last[cycle].level != level) continue;
        reach(2 * cycle);
        if (!std::equal(last.begin(), last.begin() + cycle, last.begin() + cycle,
                        [](const Step& a, const Step& b) { return a.level == b.level; }))
            continue;
        Path path = last[2 * cycle - 1].outer;
        for (std::size_t at = cycle; at-- > 0;)
            path = add(path, last[at].level, last[at].repeats + last[at + cycle].repeats);
        return path;
    }
    return add(outer, level, repeats);
}

}  // namespace tidemark::server
