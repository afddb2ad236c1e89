// What a table shows. Rows are immutable, and a cell is worded only when it is looked at.
#pragma once

#include <QString>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

namespace tidemark::viewer {

struct Column {
    QString title;
    int width = 0;  // 0 takes what the others leave
    bool numeric = false;
    int narrowWidth = 0;  // if it gives way in a narrow table
};

struct Cell {
    QString text;
    QString note;  // dimmed, beside the text
    QString tooltip;
    double value = 0;             // what a numeric column sorts by
    std::optional<double> share;  // from 0 to 1, drawn as a bar
    bool dim = false;
};

class Rows {
public:
    virtual ~Rows() = default;

    virtual std::size_t size() const = 0;
    // Tells a row again in a later answer.
    virtual std::uint64_t key(std::size_t row) const = 0;
    virtual Cell cell(std::size_t row, int column) const = 0;
    // By default, whether the first cell holds `word`, in any case.
    virtual bool matches(std::size_t row, const QString& word) const;
};

struct Ordering {
    QString search;   // a row must match each of its words
    int column = -1;  // -1 keeps the rows' own order
    bool numeric = false;
    bool descending = false;
};

// The rows that are shown, in their order.
struct Listing {
    std::shared_ptr<const Rows> rows;
    std::vector<std::size_t> order;
};

// Throws server::Cancelled.
Listing arrange(std::shared_ptr<const Rows> rows, const Ordering& ordering = {},
                const std::stop_token& stop = {});

}  // namespace tidemark::viewer
