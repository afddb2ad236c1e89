// How every view looks at the capture: the one filter, the grouping and the suppressions.
#pragma once

#include <QObject>

#include "server/analysis/leaks/suppressions.hpp"
#include "server/query/holders.hpp"

namespace tidemark::viewer {

class Lens : public QObject {
    Q_OBJECT

public:
    const server::Filter& filter() const { return filter_; }
    void setFilter(const server::Filter& filter);
    server::BlockSet filtered(server::BlockSet set) const;

    server::Grouping grouping() const { return grouping_; }
    void setGrouping(server::Grouping grouping);
    // What the memory graph is split into bands by, if it is.
    std::optional<server::Grouping> stacking() const;
    void setStacked(bool stacked);

    const server::Suppressions& suppressions() const { return suppressions_; }
    void setSuppressions(server::Suppressions rules);

signals:
    void filterChanged();
    void groupingChanged();
    void stackingChanged();
    void suppressionsChanged();

private:
    server::Filter filter_;
    server::Grouping grouping_ = server::Grouping::StackAndLabel;
    bool stacked_ = false;
    server::Suppressions suppressions_;
};

// The same filter for another capture, whose pools and threads are matched by name. If it lacks
// them, no block passes.
server::Filter carriedOver(const server::Filter& filter, const server::Capture& from,
                           const server::Capture& to);

}  // namespace tidemark::viewer
