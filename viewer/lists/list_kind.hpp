// One tab of the list panel. To add a tab, write a ListKind and name it in list_panel.cpp.
#pragma once

#include <functional>

#include "viewer/state/selection.hpp"
#include "viewer/widgets/rows.hpp"

namespace tidemark::viewer {

struct ListOptions {
    server::BlockSet question;
    server::Grouping grouping = server::Grouping::StackAndLabel;
    bool live = false;
};

// It comes with the rows, so that it never speaks of another answer than the one shown.
struct Caption {
    QString title;
    QString summary;
    QString whenEmpty;
    QString caveat;
};

class ListRows : public Rows {
public:
    virtual Caption caption() const = 0;
    // A column that no row has had a use for stays hidden.
    virtual bool usesColumn(int) const { return true; }
    virtual Pick pickOf(std::size_t row) const = 0;
    virtual std::optional<std::size_t> rowOf(const Pick& pick) const = 0;
    // Brings what is picked up to date with these rows.
    virtual void reconcile(Selection&) const {}
};

struct ListKind {
    std::function<QString(const server::Overview&, const ListOptions&)> name;
    std::vector<Column> columns;
    int naturalColumn = 0;  // the rows come sorted by it, largest first
    bool grouped = false;
    // Runs off the UI thread.
    std::function<std::shared_ptr<const ListRows>(const server::CapturePtr&, const ListOptions&,
                                                  const std::stop_token&)>
        find;
};

ListKind holderList();
ListKind busiestList();
ListKind zoneList();
ListKind anomalyList();

}  // namespace tidemark::viewer
