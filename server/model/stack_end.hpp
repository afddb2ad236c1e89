// How a call stack ends on its outer side. One that does not reach the start of its thread has a
// mark in place of its outermost frame. A mark has no function, file or module, so that no
// suppression or filter can match it.
#pragma once

#include <array>
#include <string_view>

#include "protocol/records.hpp"

namespace tidemark::server {

struct Catalog;
struct StackNode;

enum class StackEnd { Whole, Cut, Unfinished };

// Of a stack whose outermost frame has no module and this offset.
constexpr StackEnd stackEndAt(std::uint64_t offset) {
    if (offset == protocol::kCutStackMark) return StackEnd::Cut;
    return offset == protocol::kUnfinishedStackMark ? StackEnd::Unfinished : StackEnd::Whole;
}

// Whether the frame is no code, but says that the stack was cut or could not be finished.
bool isEndMark(const Catalog& catalog, const StackNode& node);

// `end` is not Whole.
constexpr std::uint64_t markOffsetOf(StackEnd end) {
    return end == StackEnd::Cut ? protocol::kCutStackMark : protocol::kUnfinishedStackMark;
}

// For scripts.
constexpr std::string_view stackEndName(StackEnd end) {
    constexpr std::array<std::string_view, 3> kNames{"whole", "cut", "unfinished"};
    return kNames.at(static_cast<std::size_t>(end));
}

// For people. It is empty for a whole stack.
constexpr std::string_view stackEndLabel(StackEnd end) {
    constexpr std::array<std::string_view, 3> kLabels{"", "[stack cut]", "[stack unfinished]"};
    return kLabels.at(static_cast<std::size_t>(end));
}

}  // namespace tidemark::server
