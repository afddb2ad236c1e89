// The kinds of cell that tables have in common: counts, sizes, shares, stacks and verdicts.
#pragma once

#include "viewer/widgets/rows.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {

Cell textCell(const std::string& text);
Cell countCell(std::uint64_t count, bool estimate = false);
Cell bytesCell(std::uint64_t bytes, bool estimate = false);
Cell durationCell(server::Time duration);
// Adds a bar and a percentage.
Cell withShare(Cell cell, double whole);
// Adds a bar alone, for figures that add up to nothing.
Cell withBar(Cell cell, double largest);
Cell stackCell(Headline headline, server::StackIndex stack);
// What the group is known by: its headline, or its name.
Cell groupCell(const server::HolderGroup& group, server::Grouping grouping,
               const Headline& headline);

// The verdict of a leak, or the holder of a reachable block.
Cell standingCell(const server::HolderGroup& group, bool estimate);

}  // namespace tidemark::viewer
