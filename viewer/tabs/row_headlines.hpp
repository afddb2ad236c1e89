// The headlines of a list's rows. Stacks often end alike and part further out, and their rows then
// name the caller where they part.
#pragma once

#include <functional>

#include "server/query/holders.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

inline constexpr std::size_t kMostRowsToldApart = 100;

class RowHeadlines {
public:
    struct Row {
        const server::Capture& capture;
        const server::HolderGroup& group;
        std::optional<server::RowStacks> earlier;  // of a row that compares two sides
    };

    RowHeadlines() = default;
    // It reads the first rows now, since those matter most and can join very many stacks. A row
    // that is not by stack gets the headline of its largest site.
    RowHeadlines(std::size_t rows, server::Grouping grouping,
                 std::function<Row(std::size_t)> rowAt);

    Headline operator[](std::size_t row) const;

private:
    bool isByStack_ = false;
    std::function<Row(std::size_t)> rowAt_;
    std::vector<Headline> first_;
};

}  // namespace tidemark::viewer
