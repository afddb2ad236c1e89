// Presents Rows to Qt's item views.
#pragma once

#include <QAbstractTableModel>

#include "viewer/widgets/rows.hpp"

namespace tidemark::viewer {

class RowModel : public QAbstractTableModel {
public:
    explicit RowModel(std::vector<Column> columns, QObject* parent = nullptr);

    // Never resets the model: persistent indexes follow their rows' keys, so views keep their
    // selection and their place.
    void setListing(Listing listing);
    const Listing& listing() const { return listing_; }
    const std::vector<Column>& columns() const { return columns_; }
    // As many as before.
    void setColumns(std::vector<Column> columns);

    Cell cellAt(const QModelIndex& index) const;
    // -1 if no row that is shown has it.
    int positionOf(std::uint64_t key) const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    bool holds(const QModelIndex& index) const;
    void replaceRows(Listing listing);

    std::vector<Column> columns_;
    Listing listing_;
    int rowCount_ = 0;  // differs from the listing's only within setListing()
};

}  // namespace tidemark::viewer
