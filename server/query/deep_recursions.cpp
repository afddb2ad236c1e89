#include "server/query/deep_recursions.hpp"

#include "server/base/hash.hpp"
#include "server/query/folded_paths.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

// An event loop or a dispatcher is often on a stack a few times, and is no recursion.
constexpr std::uint8_t kFewestRounds = 8;
constexpr std::size_t kFramesPerSearch = kFewestRounds * FoldedPaths::kLongestCycle;
constexpr std::uint16_t kFramesBetweenSearches = 16;

}  // namespace

DeepRecursions::DeepRecursions(const Capture& capture)
    : catalog_(capture.catalog),
      depths_(catalog_.stacks.size()),
      isSearched_(depths_.size()),
      calls_(catalog_.addresses.size()),
      codeAt_(capture, codeOf),
      outlines_(catalog_, EndMarks::Visited) {
    for (StackIndex stack = 1; stack < depths_.size(); ++stack)
        depths_[stack] = depths_[catalog_.stacks[stack].caller] + 1;
}

DeepRecursions::Code DeepRecursions::codeOf(const std::vector<SourceFrame>& frames) {
    const std::hash<std::string> hash;
    Code code;
    for (const SourceFrame& frame : frames) {
        code.function = mixHash(hash(frame.module.empty() ? frame.file : frame.module),
                                frame.function.empty() ? frame.offset : hash(frame.function));
        code.call = mixHash(mixHash(code.call, code.function), placeOfCall(frame));
    }
    return code;
}

void DeepRecursions::searchIn(StackIndex stack) {
    while (isDeep(stack)) {
        stack = catalog_.stacks[stack].caller;
        if (isSearched_[stack]) return;
        isSearched_[stack] = true;
        if (depths_[stack] % kFramesBetweenSearches == 0) searchFramesAbove(stack);
    }
}

void DeepRecursions::searchFramesAbove(StackIndex stack) {
    std::array<AddressIndex, kFramesPerSearch> frames{};
    std::size_t count = 0;
    for (; stack != 0 && count < frames.size(); stack = catalog_.stacks[stack].caller) {
        const AddressIndex address = frames[count++] = catalog_.stacks[stack].frame;
        if (++calls_[address] == kFewestRounds)
            recursiveFunctions_.insert(codeAt_(address).function);
    }
    for (const AddressIndex address : std::span(frames).first(count)) calls_[address] = 0;
}

std::uint64_t DeepRecursions::keyOf(StackIndex stack) {
    if (recursiveFunctions_.empty()) return 0;
    const Outline outline = outlines_.of(stack, [this](const Outline& outer, AddressIndex address) {
        const Code& code = codeAt_(address);
        if (recursiveFunctions_.contains(code.function))
            return Outline{outer.hash, code.call, true};
        return Outline{mixHash(mixHash(outer.hash, outer.exit), code.call), 0, outer.hasRecursion};
    });
    return outline.hasRecursion ? mixHash(outline.hash, outline.exit) : 0;
}

}  // namespace tidemark::server
