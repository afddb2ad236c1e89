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
// With a `caller`, it names that one in place of the nearest.
Cell stackCell(const server::Capture& capture, server::StackIndex stack,
               const QString& caller = {});
// What the group is known by: its stack, or its name.
Cell groupCell(const server::Capture& capture, const server::HolderGroup& group,
               server::Grouping grouping, const QString& caller = {});

// The verdict of a leak, or the holder of a reachable block.
Cell standingCell(const server::HolderGroup& group, bool estimate);

}  // namespace tidemark::viewer
