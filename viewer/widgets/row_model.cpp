#include "viewer/widgets/row_model.hpp"

#include <unordered_map>

#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

RowModel::RowModel(std::vector<Column> columns, QObject* parent)
    : QAbstractTableModel(parent), columns_(std::move(columns)) {}

void RowModel::setListing(Listing listing) {
    const int count = static_cast<int>(listing.order.size());
    if (count > rowCount_) {
        beginInsertRows({}, rowCount_, count - 1);
        rowCount_ = count;
        endInsertRows();
    }
    replaceRows(std::move(listing));
    if (count < rowCount_) {
        beginRemoveRows({}, count, rowCount_ - 1);
        rowCount_ = count;
        endRemoveRows();
    }
}

void RowModel::replaceRows(Listing listing) {
    emit layoutAboutToBeChanged();
    const QModelIndexList before = persistentIndexList();
    const auto keyAt = [](const Listing& in, std::size_t at) { return in.rows->key(in.order[at]); };

    std::unordered_map<std::uint64_t, int> positions;
    for (const QModelIndex& old : before) {
        if (holds(old)) positions[keyAt(listing_, old.row())] = -1;
    }
    for (std::size_t at = 0; at < listing.order.size() && !positions.empty(); ++at) {
        const auto found = positions.find(keyAt(listing, at));
        if (found != positions.end()) found->second = static_cast<int>(at);
    }
    QModelIndexList after;
    for (const QModelIndex& old : before) {
        after.append(index(holds(old) ? positions[keyAt(listing_, old.row())] : -1, old.column()));
    }
    listing_ = std::move(listing);
    changePersistentIndexList(before, after);
    emit layoutChanged();
}

void RowModel::setColumns(std::vector<Column> columns) {
    columns_ = std::move(columns);
    emit headerDataChanged(Qt::Horizontal, 0, columnCount() - 1);
}

bool RowModel::holds(const QModelIndex& index) const {
    return index.isValid() && static_cast<std::size_t>(index.row()) < listing_.order.size();
}

Cell RowModel::cellAt(const QModelIndex& index) const {
    return holds(index) ? listing_.rows->cell(listing_.order[index.row()], index.column()) : Cell{};
}

int RowModel::positionOf(std::uint64_t key) const {
    const auto found = std::ranges::find(
        listing_.order, key, [this](std::size_t row) { return listing_.rows->key(row); });
    return found == listing_.order.end() ? -1 : static_cast<int>(found - listing_.order.begin());
}

int RowModel::rowCount(const QModelIndex& parent) const { return parent.isValid() ? 0 : rowCount_; }

int RowModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(columns_.size());
}

QVariant RowModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid() || (role != Qt::DisplayRole && role != Qt::ToolTipRole)) return {};
    const Cell cell = cellAt(index);
    if (role == Qt::ToolTipRole) return plainTooltip(cell.tooltip);
    QStringList parts{cell.text, cell.note, cell.detail};
    parts.removeAll(QString());
    return parts.join("  ");
}

QVariant RowModel::headerData(int section, Qt::Orientation orientation, int role) const {
    const bool known = orientation == Qt::Horizontal && section >= 0 && section < columnCount();
    return known && role == Qt::DisplayRole ? columns_[section].title : QVariant();
}

}  // namespace tidemark::viewer
