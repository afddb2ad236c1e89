// Call stacks as exports write them. Each frame is put into words once, since a deep recursion has
// the same few frames thousands of times.
#pragma once

#include <functional>

#include "server/query/stack_memo.hpp"

namespace tidemark::server {

// Innermost first, joined by semicolons, and with the mark last.
class StackTexts {
public:
    explicit StackTexts(const Capture& capture);

    std::string operator()(protocol::Id stack);

private:
    const Capture& capture_;
    FrameMemo<std::string> frames_;
};

// Numbers the stacks that an export refers to, from 1. Most nodes of the stack tree are only the
// callers of others, and are not listed.
class ListedStacks {
public:
    // `list` is called once for each stack, at its first use.
    explicit ListedStacks(std::function<void(std::uint64_t number, StackIndex)> list)
        : list_(std::move(list)) {}

    // 0 for no stack.
    std::uint64_t numberOf(protocol::Id stack);
    void addThoseOfSites(const Capture& capture, const std::stop_token& stop);

private:
    std::function<void(std::uint64_t, StackIndex)> list_;
    std::vector<std::uint32_t> numbers_;  // by stack
    std::uint32_t listed_ = 0;
};

}  // namespace tidemark::server
