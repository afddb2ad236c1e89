#include "server/base/table.hpp"

#include <algorithm>

#include "server/base/terminal.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kGutter = 2;
constexpr std::size_t kNarrowestElastic = 8;

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

void Table::add(std::vector<std::string> row) {
    row.resize(columns_.size());
    for (std::string& cell : row) cell = printable(cell);
    rows_.push_back(std::move(row));
}

std::vector<std::string> Table::lines(std::size_t maxWidth) const {
    const std::vector<std::size_t> widths = fitWidths(maxWidth);
    std::vector<std::string> titles;
    for (const Column& column : columns_) titles.push_back(column.title);
    std::vector<std::string> lines;
    if (std::string line = layOut(titles, widths); !line.empty()) lines.push_back(std::move(line));
    for (const auto& row : rows_) lines.push_back(layOut(row, widths));
    return lines;
}

std::vector<std::size_t> Table::fitWidths(std::size_t maxWidth) const {
    std::vector<std::size_t> widths(columns_.size());
    std::size_t total = 0;
    for (std::size_t i = 0; i < widths.size(); ++i) {
        for (const auto& row : rows_) widths[i] = std::max(widths[i], displayWidth(row[i]));
        if (widths[i] == 0) continue;
        widths[i] = std::max(widths[i], displayWidth(columns_[i].title));
        total += widths[i] + kGutter;
    }
    for (; total > maxWidth + kGutter; --total) {
        std::size_t* widest = nullptr;
        for (std::size_t i = 0; i < widths.size(); ++i) {
            const std::size_t toBeat = widest != nullptr ? *widest : kNarrowestElastic;
            if (columns_[i].style == Style::Elastic && widths[i] > toBeat) widest = &widths[i];
        }
        if (widest == nullptr) break;
        --*widest;
    }
    return widths;
}

std::string Table::layOut(const std::vector<std::string>& row,
                          const std::vector<std::size_t>& widths) const {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
        if (widths[i] == 0) continue;
        const std::string cell = clip(row[i], widths[i]);
        const std::string padding(widths[i] - displayWidth(cell), ' ');
        line += columns_[i].style == Style::Right ? padding + cell : cell + padding;
        line.append(kGutter, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    return line;
}

}  // namespace tidemark::server
