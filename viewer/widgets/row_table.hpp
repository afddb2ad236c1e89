// A virtual table of Rows, of which one may be selected.
#pragma once

#include <QTableView>
#include <functional>

#include "viewer/widgets/row_model.hpp"
#include "viewer/widgets/theme.hpp"

namespace tidemark::viewer {

class RowTable : public QTableView {
public:
    explicit RowTable(std::vector<Column> columns, int rowHeight = 28);

    // Called when the user chooses a row, given by its place in the Rows; or clicks beside all.
    std::function<void(std::optional<std::size_t>)> onChosen;
    std::function<void()> onSortChanged;
    // Called when the user opens or closes a row of a tree.
    std::function<void(std::size_t, bool open)> onFolded;

    RowModel& rowModel() const { return *model_; }
    void setListing(Listing listing);
    // Shows a column, unless the table is too narrow for it.
    void useColumn(int column);
    // Shown while there are no rows.
    void setPlaceholder(const QString& text);

    // Lets the user sort. Rows come sorted by `naturalColumn`, largest first.
    void enableSorting(int naturalColumn);
    Ordering ordering() const;
    // As many as before. If they differ, any sorting is by `naturalColumn` again.
    void setColumns(const std::vector<Column>& columns, int naturalColumn = -1);

    // Selects a row, or none, without calling onChosen.
    void mark(std::optional<std::uint64_t> key, bool scrollToIt);
    // Scrolls as far as another table was, and then until the selected row is in sight.
    void restoreScroll(int position);
    // Chooses a neighbour of the selected row, or else the first row.
    void step(int direction);
    // The columns that are shown, with tabs between them.
    QString headings() const;
    QString textOfRow(int position) const;
    void setMarkColor(QColor Colors::*color) { markColor_ = color; }
    QColor markColor() const { return colors().*markColor_; }
    int hoveredRow() const { return hoveredRow_; }

protected:
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    bool event(QEvent* event) override;
    bool viewportEvent(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    void choose(int position);
    bool fold(int position, std::optional<bool> open);
    void sizeColumns();

    RowModel* model_;
    QString placeholder_;
    QColor Colors::*markColor_ = &Colors::highlight;
    int naturalColumn_ = -1;
    int sortedColumn_ = -1;
    int hoveredRow_ = -1;
    bool narrow_ = false;
    bool userIsChoosing_ = false;
};

}  // namespace tidemark::viewer
