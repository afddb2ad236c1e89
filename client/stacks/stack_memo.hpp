// Whole stacks that a thread has had before, each with the slots that its walk read. If the call
// site and those slots hold the same words again, a walk would come out the same; and checking
// them takes no rule, no hash and no load that waits for another.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "client/stacks/machine.hpp"
#include "client/stacks/peek.hpp"

namespace tidemark::client {

// Where a stack begins: the state of the app's function at its call into the client.
struct CallSite {
    std::uintptr_t returnAddress = 0;
    std::uintptr_t stackPointer = 0;
    std::uintptr_t framePointer = 0;
};

// Only for the thread's own stack, which stays readable.
class StackMemo {
public:
    // Its checks are its frames, innermost first, then the saved frame pointers that mattered. The
    // first frame has no slot, and the last check is repeated to fill a batch.
    struct Stack {
        std::uint64_t key;
        std::uintptr_t stackPointer;
        std::uintptr_t framePointer;  // 0 if the register did not matter
        std::uint64_t fingerprint;
        std::uint64_t binariesLoaded;  // 0 if none of its code can be unloaded
        std::uint16_t first;
        std::uint16_t frames;
        std::uint16_t checks;
        std::uint16_t limit;
    };

    // The memo's pages stay untouched for this many captures.
    void rest(std::size_t captures) { restLeft_ = captures + 1; }

    // Stacks with one call site form a chain: the first word that differs leads to the next.
    [[gnu::always_inline]] const Stack* find(const CallSite& from, std::size_t limit,
                                             std::uint64_t loaded) {
        key_ = 0;
        if (restLeft_ != 0) [[unlikely]] {
            if (--restLeft_ != 0) return nullptr;
            forget();
        }
        std::uint64_t key = from.returnAddress * kGoldenRatio + from.stackPointer;
        for (int link = 0; link < kMaxLinks; ++link) {
            key = key_ = (key ^ key >> 32) * kGoldenRatio | 1;
            const Stack& stack = stacks_[key >> (64 - kStackBits)];
            if (stack.key != key || stack.stackPointer != from.stackPointer ||
                stack.limit != limit || words_[stack.first] != from.returnAddress - 1 ||
                (stack.binariesLoaded != 0 && stack.binariesLoaded != loaded))
                return nullptr;
            std::uintptr_t differing = from.framePointer;
            if ((stack.framePointer == 0 || stack.framePointer == differing) &&
                stillHolds(stack, differing)) {
                ++hits_;
                return &stack;
            }
            key += differing;
        }
        return nullptr;
    }

    std::span<const std::uintptr_t> framesOf(const Stack& stack) const {
        return {&words_[stack.first], stack.frames};
    }
    std::uintptr_t stackPointerOf(const Stack& stack, std::size_t depth) const {
        return stack.stackPointer + (depth == 0 ? 0 : places_[stack.first + depth] + 1) * kWordSize;
    }

    // To add the stack that find() has just missed: begin(), check() for each, then end().
    bool begin(const CallSite& from, std::size_t mostChecks);
    // Returns false if the slot is out of reach. `word` is one less than what it holds.
    bool check(std::uintptr_t slot, std::uintptr_t word) {
        const std::uintptr_t offset = slot - addingFrom_;
        words_[adding_] = word;
        places_[adding_++] = static_cast<std::uint16_t>(offset / kWordSize);
        return offset % kWordSize == 0 && offset / kWordSize <= UINT16_MAX;
    }
    // Of `stack`, the key and the place of its checks are filled in here.
    void end(Stack stack);

private:
    static constexpr unsigned kStackBits = 8;
    static constexpr std::size_t kMaxChecks = 4096;
    static constexpr int kMaxLinks = 6;
    static constexpr std::size_t kBatch = 4;

    [[gnu::always_inline]] bool stillHolds(const Stack& stack, std::uintptr_t& differing) const {
        const std::uintptr_t base = stack.stackPointer;
        const std::size_t end = stack.first + stack.checks;
        for (std::size_t batch = stack.first + 1; batch < end; batch += kBatch) {
#pragma GCC unroll 4
            for (std::size_t index = 0; index < kBatch; ++index) {
                differing = peek<std::uintptr_t>(base + places_[batch + index] * kWordSize) - 1;
                if (differing != words_[batch + index]) [[unlikely]]
                    return false;
            }
        }
        return true;
    }
    void forget();

    std::uint64_t key_ = 0;  // where the last search ended; 0 if nothing is to be added
    std::uintptr_t addingFrom_ = 0;
    std::size_t adding_ = 0;
    std::size_t used_ = 0;
    std::size_t added_ = 0;
    std::size_t hits_ = 0;
    std::size_t restLeft_ = 1;  // it starts afresh when this comes to 0
    std::array<Stack, 1 << kStackBits> stacks_;
    std::array<std::uintptr_t, kMaxChecks> words_;
    std::array<std::uint16_t, kMaxChecks> places_;  // in words from the stack pointer
};

}  // namespace tidemark::client
