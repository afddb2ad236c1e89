#include "viewer/widgets/row_table.hpp"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>

#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/row_painters.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kNarrowWidth = 760;

}  // namespace

RowTable::RowTable(std::vector<Column> columns, int rowHeight)
    : model_(new RowModel(std::move(columns), this)) {
    setHorizontalHeader(makeHeadings(*model_));
    setModel(model_);
    setItemDelegate(makeCellPainter(*this));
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

void RowTable::restoreScroll(int position) {
    updateGeometries();
    verticalScrollBar()->setValue(position);
    if (currentIndex().isValid()) scrollTo(currentIndex());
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
    painter.drawText(viewport()->rect().adjusted(kTableEdge, 0, -kTableEdge, 0),
                     Qt::AlignCenter | Qt::TextWordWrap, placeholder_);
}

}  // namespace tidemark::viewer
