// The cells that lists have in common.
#pragma once

#include "server/query/types.hpp"
#include "viewer/widgets/rows.hpp"

namespace tidemark::viewer {

Cell countCell(std::uint64_t count);
Cell bytesCell(std::uint64_t bytes);
Cell durationCell(server::Time duration);
// Adds a bar and a percentage.
Cell withShare(Cell cell, double whole);
Cell stackCell(const server::Capture& capture, server::StackIndex stack);
// Whether any frame's function or file holds `word`.
bool stackMatches(const server::Capture& capture, server::StackIndex stack, const QString& word);
bool textMatches(const std::string& text, const QString& word);

}  // namespace tidemark::viewer
