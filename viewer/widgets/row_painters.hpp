// How a RowTable's headings and cells are drawn.
#pragma once

#include "viewer/widgets/row_table.hpp"

namespace tidemark::viewer {

// Left of the first column's text.
inline constexpr int kTableEdge = 16;

QHeaderView* makeHeadings(const RowModel& rows);
QAbstractItemDelegate* makeCellPainter(RowTable& table);
// Where the mark that opens or closes a row of a tree lies in its cell.
QRect foldBox(const QRect& area, const Cell& cell);

}  // namespace tidemark::viewer
