// What a table shows. Rows are immutable, and a cell is worded only when it is looked at.
#pragma once

#include <QColor>
#include <QString>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

namespace tidemark::viewer {

// In place of a narrow width: the column is left out.
inline constexpr int kDropped = -1;

struct Column {
    QString title;
    int width = 0;  // 0 takes what the others leave
    bool numeric = false;
    int narrowWidth = 0;  // if it gives way in a narrow table

    bool operator==(const Column&) const = default;
};

enum class Fold { None, Leaf, Closed, Open };

struct Cell {
    QString text;
    QString note;  // dimmed, beside the text
    QString tooltip;
    double value = 0;             // what a numeric column sorts by
    std::optional<double> share;  // up to 1, drawn as a bar; a loss is below 0
    bool dim = false;
    QString detail;  // a second line
    QColor swatch;
    // In a tree.
    Fold fold = Fold::None;
    int indent = 0;
};

class Rows {
public:
    virtual ~Rows() = default;

    virtual std::size_t size() const = 0;
    // Tells a row again in a later answer.
    virtual std::uint64_t key(std::size_t row) const = 0;
    virtual Cell cell(std::size_t row, int column) const = 0;
};

struct Ordering {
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
