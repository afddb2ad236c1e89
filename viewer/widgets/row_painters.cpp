#include "viewer/widgets/row_painters.hpp"

#include <QAbstractItemDelegate>
#include <QHeaderView>
#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kHeaderHeight = 26;
constexpr int kPadding = 8;

QRectF textBox(const QRect& cell, int column) {
    return cell.adjusted(column == 0 ? kTableEdge : kPadding, 0, -kPadding, 0);
}

class Header : public QHeaderView {
public:
    explicit Header(const RowModel& rows) : QHeaderView(Qt::Horizontal), rows_(rows) {
        setFixedHeight(kHeaderHeight);
    }

protected:
    void paintSection(QPainter* painter, const QRect& cell, int section) const override {
        const Column& column = rows_.columns().at(section);
        const bool sorted = isSortIndicatorShown() && sortIndicatorSection() == section;
        const QColor color = sorted ? colors().text : colors().faint;
        const QRectF box = textBox(cell, section);
        painter->fillRect(cell.left(), cell.bottom(), cell.width(), 1, colors().grid);
        const double width = paintText(*painter, box, column.title, Type::Caption, color,
                                       column.numeric ? Qt::AlignRight : Qt::AlignLeft);
        if (!sorted) return;
        const double x = column.numeric ? box.right() - width - 15 : box.left() + width + 3;
        paintIcon(*painter, sortIndicatorOrder() == Qt::AscendingOrder ? Icon::Up : Icon::Down,
                  {qRound(x), cell.center().y() - 5, 12, 12}, color);
    }

private:
    const RowModel& rows_;
};

class CellPainter : public QAbstractItemDelegate {
public:
    explicit CellPainter(RowTable& table) : QAbstractItemDelegate(&table), table_(table) {}

    QSize sizeHint(const QStyleOptionViewItem&, const QModelIndex&) const override { return {}; }

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        const bool selected = option.state.testFlag(QStyle::State_Selected);
        const bool hovered = index.row() == table_.hoveredRow();
        painter->fillRect(option.rect, hovered && !selected ? colors().grid : colors().surface);
        if (selected) paintSelection(*painter, option.rect, index.column() == 0);

        const Cell cell = table_.rowModel().cellAt(index);
        QRectF box = textBox(option.rect, index.column());
        const QColor color = cell.dim ? colors().faint : colors().text;
        if (cell.share) paintShare(*painter, box, cell, selected);
        if (table_.rowModel().columns().at(index.column()).numeric) {
            paintText(*painter, box, cell.text, textType(), color, Qt::AlignRight);
            return;
        }
        box.setLeft(paintMarks(*painter, option.rect, cell).value_or(box.left()));
        if (!cell.detail.isEmpty()) {
            box.adjust(0, 4, 0, -box.height() / 2);
            paintText(*painter, box.translated(0, box.height()), cell.detail, Type::Small,
                      colors().muted);
        }
        const double noteWidth =
            cell.note.isEmpty() ? 0
                                : std::min(textWidth(cell.note, Type::Small) + 10, box.width() / 3);
        const double width =
            paintText(*painter, box.adjusted(0, 0, -noteWidth, 0), cell.text, textType(), color);
        paintText(*painter, box.adjusted(width + 10, 0, 0, 0), cell.note, Type::Small,
                  selected ? colors().muted : colors().faint);
    }

private:
    Type textType() const {
        return table_.verticalHeader()->defaultSectionSize() < 26 ? Type::Small : Type::Body;
    }

    // Returns where the text starts, if there is anything before it.
    static std::optional<double> paintMarks(QPainter& painter, const QRect& area,
                                            const Cell& cell) {
        if (cell.fold == Fold::None) {
            if (!cell.swatch.isValid()) return std::nullopt;
            paintRounded(painter, QRectF(area.left() + kTableEdge, area.center().y() - 3, 8, 8), 2,
                         cell.swatch);
            return area.left() + kTableEdge + 16;
        }
        const QRect box = foldBox(area, cell);
        if (cell.swatch.isValid())
            paintRounded(painter, QRectF(box.left() + 4, box.center().y() - 3, 8, 8), 2,
                         cell.swatch);
        if (cell.fold != Fold::Leaf) {
            paintIcon(painter, cell.fold == Fold::Open ? Icon::Down : Icon::Right,
                      {box.left() + 2, box.center().y() - 5, 12, 12}, colors().faint);
        }
        return box.right() + 1;
    }

    void paintSelection(QPainter& painter, const QRect& cell, bool first) const {
        painter.fillRect(cell, faded(table_.markColor(), table_.hasFocus() ? 0.16 : 0.11));
        if (first) painter.fillRect(cell.left(), cell.top(), 3, cell.height(), table_.markColor());
    }

    void paintShare(QPainter& painter, const QRectF& box, const Cell& cell, bool selected) const {
        constexpr double kFigureWidth = 84;
        const double noteWidth = cell.note.isEmpty() ? 6 : 44;
        paintText(painter, {box.left(), box.top(), noteWidth - 8, box.height()}, cell.note,
                  Type::Small, colors().faint, Qt::AlignRight);
        QRectF bar(box.left() + noteWidth, box.center().y() - 3,
                   box.width() - noteWidth - kFigureWidth, 6);
        if (bar.width() < 16) return;
        paintRounded(painter, bar, 3, faded(colors().faint, 0.16));
        if (*cell.share == 0) return;
        bar.setWidth(std::max(bar.width() * std::min(std::abs(*cell.share), 1.0), 2.0));
        const QColor color = *cell.share < 0 ? colors().freed : colors().accent;
        paintRounded(painter, bar, 3, selected ? table_.markColor() : color);
    }

    RowTable& table_;
};

}  // namespace

QHeaderView* makeHeadings(const RowModel& rows) { return new Header(rows); }

QAbstractItemDelegate* makeCellPainter(RowTable& table) { return new CellPainter(table); }

QRect foldBox(const QRect& area, const Cell& cell) {
    const int left = area.left() + kTableEdge - 4 + std::min(cell.indent, area.width() * 3 / 5);
    return {left, area.top(), 18, area.height()};
}

}  // namespace tidemark::viewer
