// Tells which stacks differ only in the turns that they take inside a deep recursion. A recursion
// that allocates at each level has a stack for each, and a parser's has thousands.
#pragma once

#include <unordered_set>

#include "server/query/stack_memo.hpp"

namespace tidemark::server {

class DeepRecursions {
public:
    explicit DeepRecursions(const Capture& capture);

    // A shallower stack gives few rows, and is not worth the search in a capture with a million.
    bool isDeep(StackIndex stack) const { return depths_[stack] > kDeepestShallowStack; }
    // Notes the functions that a deep stack calls again and again. All calls come before keyOf().
    void searchIn(StackIndex stack);

    // The same for stacks that enter such recursions and leave them at the same lines, and agree
    // outside them. It depends on text only, and is 0 for a stack that enters none.
    std::uint64_t keyOf(StackIndex stack);

private:
    static constexpr std::uint16_t kDeepestShallowStack = 64;

    // A stack without the frames of its recursions, but for the last one of each.
    struct Outline {
        std::uint64_t hash = 0;
        std::uint64_t exit = 0;  // the innermost frame, if that is in a recursion; not yet hashed
        bool hasRecursion = false;
    };

    // Hashes of what is at a code address.
    struct Code {
        std::uint64_t function = 0;  // that the others are inlined into
        std::uint64_t call = 0;
    };

    static Code codeOf(const std::vector<SourceFrame>& frames);
    void searchFramesAbove(StackIndex stack);

    const Catalog& catalog_;
    std::vector<std::uint16_t> depths_;  // by stack
    std::vector<bool> isSearched_;       // by stack
    std::vector<std::uint8_t> calls_;    // by address; all 0 between searches
    AddressMemo<Code> codeAt_;
    std::unordered_set<std::uint64_t> recursiveFunctions_;
    StackMemo<Outline> outlines_;
};

}  // namespace tidemark::server
