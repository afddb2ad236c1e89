// A table whose rows can be picked, and that follows what is picked elsewhere.
#pragma once

#include "viewer/state/query_runner.hpp"
#include "viewer/state/workspace.hpp"
#include "viewer/widgets/row_table.hpp"

namespace tidemark::viewer {

class ListRows : public Rows {
public:
    // A column that no row has a use for is hidden.
    virtual bool usesColumn(int) const { return true; }
    virtual Pick pickOf(std::size_t) const { return {}; }
    virtual std::optional<std::size_t> rowOf(const Pick&) const { return std::nullopt; }
    // Brings what is picked up to date with these rows.
    virtual void reconcile(Selection&) const {}
};

using ListRowsPtr = std::shared_ptr<const ListRows>;

// The place of the first item that passes `test`.
template <class Items, class Test>
std::optional<std::size_t> placeOf(const Items& items, Test test) {
    const auto found = std::ranges::find_if(items, test);
    return found == items.end() ? std::nullopt : std::optional<std::size_t>(found - items.begin());
}

class ListView : public RowTable {
public:
    // Rows come sorted by `naturalColumn`, largest first. Without one, the user cannot sort them.
    ListView(Workspace& workspace, std::vector<Column> columns, std::optional<int> naturalColumn,
             int rowHeight = 28);

    void setRows(ListRowsPtr rows, Urgency urgency);
    // The question has changed, so the rows say nothing of the pick until new ones come.
    void setOutdated() { outdated_ = true; }
    // Those that are shown; null if there are none yet.
    const ListRows* rows() const;

private:
    void sort(Urgency urgency);
    void present(Listing listing, Urgency urgency);
    void followPick(bool scrollToIt);

    Selection& selection_;
    ListRowsPtr latest_;
    bool outdated_ = false;
    QueryRunner sorter_;
};

}  // namespace tidemark::viewer
