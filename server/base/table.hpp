// Tables of text for a terminal.
#pragma once

#include <string>
#include <vector>

namespace tidemark::server {

// Aligned columns for a terminal. Cells may hold any bytes. A column with no text is left out.
class Table {
public:
    enum class Style { Left, Right, Elastic };  // Elastic is Left, and is clipped to make rows fit
    struct Column {
        Style style = Style::Left;
        std::string title;
    };

    explicit Table(std::vector<Column> columns);

    // Missing cells at the end are empty.
    void add(std::vector<std::string> row);
    // The titles, if there are any, and then the rows.
    std::vector<std::string> lines(std::size_t maxWidth) const;

private:
    std::vector<std::size_t> fitWidths(std::size_t maxWidth) const;
    std::string layOut(const std::vector<std::string>& row,
                       const std::vector<std::size_t>& widths) const;

    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
};

}  // namespace tidemark::server
