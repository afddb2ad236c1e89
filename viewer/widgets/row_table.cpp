#include "viewer/widgets/row_table.hpp"

#include <QAbstractItemDelegate>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>

#include "viewer/theme/icons.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kHeaderHeight = 26;
constexpr int kPadding = 8;
constexpr int kEdge = 16;
constexpr int kNarrowWidth = 760;

QRectF textBox(const QRect& cell, int column) {
    return cell.adjusted(column == 0 ? kEdge : kPadding, 0, -kPadding, 0);
}

QRect foldBox(const QRect& area, const Cell& cell) {
    const int left = area.left() + kEdge - 4 + std::min(cell.indent, area.width() * 3 / 5);
    return {left, area.top(), 18, area.height()};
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
        if (cell.swatch.isValid()) {
            paintRounded(painter, QRectF(area.left() + kEdge, area.center().y() - 3, 8, 8), 2,
                         cell.swatch);
            return area.left() + kEdge + 16;
        }
        if (cell.fold == Fold::None) return std::nullopt;
        const QRect box = foldBox(area, cell);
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

RowTable::RowTable(std::vector<Column> columns, int rowHeight)
    : model_(new RowModel(std::move(columns), this)) {
    setHorizontalHeader(new Header(*model_));
    setModel(model_);
    setItemDelegate(new CellPainter(*this));
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    setShowGrid(false);
    setMouseTracking(true);
    setTabKeyNavigation(false);
    setAutoScroll(false);
    setVerticalScrollMode(ScrollPerPixel);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    reserveScrollBar(*this);
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(rowHeight);
    verticalHeader()->setDefaultSectionSize(rowHeight);
    sizeColumns();
}

void RowTable::sizeColumns() {
    for (int section = 0; const Column& column : model_->columns()) {
        const int width = narrow_ && column.narrowWidth != 0 ? column.narrowWidth : column.width;
        if (column.narrowWidth == kDropped) setColumnHidden(section, width == kDropped);
        if (width > 0) setColumnWidth(section, width);
        horizontalHeader()->setSectionResizeMode(
            section++, column.width == 0 ? QHeaderView::Stretch : QHeaderView::Interactive);
    }
}

void RowTable::setColumns(const std::vector<Column>& columns, int naturalColumn) {
    if (columns == model_->columns()) return;
    model_->setColumns(columns);
    sizeColumns();
    naturalColumn_ = sortedColumn_ = naturalColumn;
    horizontalHeader()->setSortIndicator(naturalColumn, Qt::DescendingOrder);
}

void RowTable::setListing(Listing listing) { model_->setListing(std::move(listing)); }

void RowTable::useColumn(int column) {
    setColumnHidden(column, narrow_ && model_->columns().at(column).narrowWidth == kDropped);
}

void RowTable::setPlaceholder(const QString& text) {
    if (std::exchange(placeholder_, text) != text) viewport()->update();
}

void RowTable::enableSorting(int naturalColumn) {
    naturalColumn_ = sortedColumn_ = naturalColumn;
    QHeaderView* header = horizontalHeader();
    header->setSectionsClickable(true);
    header->setSortIndicatorShown(true);
    header->setSortIndicator(naturalColumn, Qt::DescendingOrder);
    connect(header, &QHeaderView::sectionClicked, this, [this, header](int section) {
        if (std::exchange(sortedColumn_, section) != section &&
            model_->columns()[section].numeric) {
            header->setSortIndicator(section, Qt::DescendingOrder);
        }
        onSortChanged();
    });
}

Ordering RowTable::ordering() const {
    const int column = horizontalHeader()->sortIndicatorSection();
    const bool descending = horizontalHeader()->sortIndicatorOrder() == Qt::DescendingOrder;
    if (naturalColumn_ < 0 || (column == naturalColumn_ && descending)) return {};
    return {column, model_->columns().at(column).numeric, descending};
}

void RowTable::mark(std::optional<std::uint64_t> key, bool scrollToIt) {
    const QScopedValueRollback quiet(userIsChoosing_, false);
    viewport()->update();
    const QModelIndex index = model_->index(key ? model_->positionOf(*key) : -1, 0);
    selectionModel()->setCurrentIndex(
        index, QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
    if (scrollToIt && index.isValid()) scrollTo(index);
}

void RowTable::step(int direction) {
    if (model_->rowCount() == 0) return;
    const int position = selectionModel()->hasSelection() ? currentIndex().row() + direction : 0;
    choose(std::clamp(position, 0, model_->rowCount() - 1));
}

QString RowTable::headings() const {
    QStringList titles;
    for (int column = 0; column < model_->columnCount(); ++column) {
        if (!isColumnHidden(column)) titles.append(model_->columns()[column].title);
    }
    return titles.join('\t');
}

QString RowTable::textOfRow(int position) const {
    QStringList cells;
    for (int column = 0; column < model_->columnCount(); ++column) {
        if (!isColumnHidden(column))
            cells.append(model_->index(position, column).data().toString());
    }
    return QString(model_->cellAt(model_->index(position, 0)).indent / 4, ' ') + cells.join('\t');
}

void RowTable::choose(int position) {
    const Listing& listing = model_->listing();
    const std::size_t row = listing.order.at(position);
    mark(listing.rows->key(row), true);
    if (onChosen) onChosen(row);
}

// With no `open`, it does the opposite of what is. False if the row has nothing under it.
bool RowTable::fold(int position, std::optional<bool> open) {
    const Fold now = model_->cellAt(model_->index(position, 0)).fold;
    if (now != Fold::Open && now != Fold::Closed) return false;
    onFolded(model_->listing().order.at(position), open.value_or(now == Fold::Closed));
    return true;
}

// Focus and live updates also move the current index; those choose nothing.
void RowTable::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
    QTableView::currentChanged(current, previous);
    if (userIsChoosing_ && current.isValid()) choose(current.row());
}

void RowTable::mousePressEvent(QMouseEvent* event) {
    const QModelIndex index = indexAt(event->pos());
    if (index.isValid()) {
        const bool onMark =
            foldBox(visualRect(index), model_->cellAt(index)).contains(event->pos());
        if (!(onMark && index.column() == 0 && fold(index.row(), {}))) choose(index.row());
    } else if (onChosen) {
        onChosen(std::nullopt);
    }
}

void RowTable::mouseDoubleClickEvent(QMouseEvent* event) {
    if (!fold(rowAt(event->pos().y()), {})) mousePressEvent(event);
}

void RowTable::keyPressEvent(QKeyEvent* event) {
    if (event->matches(QKeySequence::Copy) && currentIndex().isValid()) {
        QGuiApplication::clipboard()->setText(textOfRow(currentIndex().row()));
        showToast(*this, "Copied the row");
    } else if (event->key() == Qt::Key_Down || event->key() == Qt::Key_Up) {
        step(event->key() == Qt::Key_Down ? 1 : -1);
    } else if (event->key() == Qt::Key_Right || event->key() == Qt::Key_Left) {
        fold(currentIndex().row(), event->key() == Qt::Key_Right);
    } else if (event->text().isEmpty()) {
        const QScopedValueRollback choosing(userIsChoosing_, true);
        QTableView::keyPressEvent(event);
    } else {
        event->ignore();
    }
}

bool RowTable::viewportEvent(QEvent* event) {
    const bool moved = event->type() == QEvent::MouseMove;
    if (moved || event->type() == QEvent::Leave) {
        const int row = moved ? rowAt(static_cast<QMouseEvent*>(event)->pos().y()) : -1;
        if (std::exchange(hoveredRow_, row) != row) viewport()->update();
    }
    return moved || QTableView::viewportEvent(event);
}

bool RowTable::event(QEvent* event) {
    if (event->type() == QEvent::FocusIn || event->type() == QEvent::FocusOut) viewport()->update();
    return QTableView::event(event);
}

void RowTable::resizeEvent(QResizeEvent* event) {
    QTableView::resizeEvent(event);
    const bool narrow = width() < kNarrowWidth;
    if (std::exchange(narrow_, narrow) != narrow) sizeColumns();
}

void RowTable::paintEvent(QPaintEvent* event) {
    QTableView::paintEvent(event);
    QPainter painter(viewport());
    // With no row to show the focus, the edge does.
    if (hasFocus() && !selectionModel()->hasSelection())
        painter.fillRect(0, 0, 2, viewport()->height(), colors().accent);
    if (model_->rowCount() > 0) return;
    painter.setFont(fontOf(Type::Small));
    painter.setPen(colors().muted);
    painter.drawText(viewport()->rect().adjusted(kEdge, 0, -kEdge, 0),
                     Qt::AlignCenter | Qt::TextWordWrap, placeholder_);
}

}  // namespace tidemark::viewer
