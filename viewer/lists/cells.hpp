// The cells that lists have in common.
#pragma once

#include "server/analysis/compare/difference.hpp"
#include "viewer/widgets/rows.hpp"

namespace tidemark::viewer {

// With a leading "~" if it is an estimate.
QString estimated(bool estimate, const QString& figure);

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
QString groupColumnTitle(server::Grouping grouping);

}  // namespace tidemark::viewer
