#include "client/stacks/stack_memo.hpp"

namespace tidemark::client {
namespace {

// A program whose stacks seldom recur, such as a compiler, is better off without the memo.
constexpr std::size_t kHitsWorthAnEntry = 2;
constexpr std::size_t kCapturesOfRest = 8192;

}  // namespace

void StackMemo::forget() {
    for (Stack& stack : stacks_) stack.key = 0;
    used_ = added_ = hits_ = 0;
}

bool StackMemo::begin(const CallSite& from, std::size_t mostChecks) {
    if (key_ == 0) return false;
    if (used_ + mostChecks + kBatch > kMaxChecks) {
        rest(hits_ < added_ * kHitsWorthAnEntry ? kCapturesOfRest : 0);
        return false;
    }
    addingFrom_ = from.stackPointer;
    adding_ = used_;
    return check(addingFrom_, from.returnAddress - 1);
}

void StackMemo::end(Stack stack) {
    for (; (adding_ - used_ - 1) % kBatch != 0; ++adding_) {
        words_[adding_] = words_[adding_ - 1];
        places_[adding_] = places_[adding_ - 1];
    }
    stack.key = key_;
    stack.first = static_cast<std::uint16_t>(used_);
    stack.checks = static_cast<std::uint16_t>(adding_ - used_);
    stacks_[key_ >> (64 - kStackBits)] = stack;
    used_ = adding_;
    ++added_;
}

}  // namespace tidemark::client
