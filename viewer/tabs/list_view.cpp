#include "viewer/tabs/list_view.hpp"

namespace tidemark::viewer {

ListView::ListView(Workspace& workspace, std::vector<Column> columns,
                   std::optional<int> naturalColumn, int rowHeight)
    : RowTable(std::move(columns), rowHeight),
      selection_(workspace.selection),
      sorter_(workspace.document) {
    if (naturalColumn) enableSorting(*naturalColumn);
    onSortChanged = [this] { sort(Urgency::User); };
    onChosen = [this](std::optional<std::size_t> row) {
        selection_.setPick(row ? rows()->pickOf(*row) : Pick{});
    };
    connect(&selection_, &Selection::pickChanged, this, [this] { followPick(true); });
}

void ListView::setRows(ListRowsPtr rows, Urgency urgency) {
    latest_ = std::move(rows);
    sort(outdated_ ? Urgency::User : urgency);
}

const ListRows* ListView::rows() const {
    return static_cast<const ListRows*>(rowModel().listing().rows.get());
}

void ListView::sort(Urgency urgency) {
    if (!latest_ || ordering().column < 0) {
        sorter_.cancel();
        present(latest_ ? arrange(latest_) : Listing{}, urgency);
        return;
    }
    sorter_.run(
        urgency,
        [rows = latest_, order = ordering()](const server::CapturePtr&,
                                             const std::stop_token& stop) {
            return arrange(rows, order, stop);
        },
        [this, urgency](Listing listing) { present(std::move(listing), urgency); });
}

void ListView::present(Listing listing, Urgency urgency) {
    std::shared_ptr<const Rows> before = rowModel().listing().rows;
    setListing(std::move(listing));
    releaseInBackground(std::move(before));
    if (!rows()) return;
    for (int column = 0; column < model()->columnCount(); ++column) {
        // Columns do not come and go with live data.
        if (rows()->usesColumn(column)) {
            useColumn(column);
        } else if (urgency == Urgency::User) {
            hideColumn(column);
        }
    }
    outdated_ = false;
    followPick(false);
}

void ListView::followPick(bool scrollToIt) {
    if (!rows() || outdated_ || !isVisible()) return;
    rows()->reconcile(selection_);
    const std::optional<std::size_t> row = rows()->rowOf(selection_.pick());
    mark(row ? std::optional(rows()->key(*row)) : std::nullopt, scrollToIt);
}

}  // namespace tidemark::viewer
