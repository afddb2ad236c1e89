// Folds recursion for display. A path is a list of levels, such as frames, from the outermost one.
// When it ends with the same few levels twice, the two rounds become one, and each level counts how
// many frames it stands for. So "main a b a b a b leaf" becomes "main a×3 b×3 leaf".
//
// Paths share their outer levels, so adding a level costs the same at any depth.
#pragma once

#include <cstdint>
#include <vector>

namespace tidemark::server {

class FoldedPaths {
public:
    using Path = std::uint32_t;  // 0 is the empty one

    // A path's innermost level.
    struct Step {
        Path outer = 0;
        std::uint32_t level = 0;
        std::uint32_t repeats = 0;
        std::uint32_t depth = 0;
    };

    // A round of recursion in Python has a few of the interpreter's frames for each of its own.
    static constexpr std::size_t kLongestCycle = 24;

    Path addFolding(Path outer, std::uint32_t level, std::uint32_t repeats = 1);
    Path add(Path outer, std::uint32_t level, std::uint32_t repeats = 1);

    const Step& operator[](Path path) const { return steps_[path]; }
    std::size_t size() const { return steps_.size(); }

private:
    std::vector<Step> steps_{Step{}};
};

}  // namespace tidemark::server
