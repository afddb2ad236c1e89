#include "client/stacks/stack_memory.hpp"

namespace tidemark::client {
namespace {

// Bounds the probing that is spent on finding out that a stack is another one.
constexpr std::uintptr_t kLargestGrowth = 64 << 20;

}  // namespace

// An address is on the thread's own stack if no gap or guard page parts it from the top.
bool StackMemory::growOwnStack(std::uintptr_t address) {
    if (ownEnd_ == 0) {
        ownBegin_ = pageOf(topOfOwnStack());
        ownEnd_ = ownBegin_ + kPageSize;
    }
    if (address >= ownEnd_ || address < ownFloor_) return false;
    if (address >= ownBegin_) return true;
    if (ownBegin_ - address > kLargestGrowth) return false;
    // Upwards, since a probe below the first thread's stack would make the kernel extend it.
    for (std::uintptr_t page = pageOf(address); page < ownBegin_; page += kPageSize) {
        if (isReadable(page)) continue;
        ownFloor_ = page + kPageSize;
        return false;
    }
    ownBegin_ = pageOf(address);
    return true;
}

bool StackMemory::moveWindow(std::uintptr_t address) {
    if (address % kWordSize != 0 || address < kPageSize) return false;
    if (address >= ownBegin_ && address < ownEnd_) {
        window_ = {ownBegin_, ownEnd_};
        return true;
    }
    if (!isReadable(address)) return false;
    const std::uintptr_t page = pageOf(address);
    window_ = {page == window_.end() ? window_.begin() : page, page + kPageSize};
    return true;
}

}  // namespace tidemark::client
