// What the user has pointed at. The timeline, the lists and the details all follow it.
#pragma once

#include <QObject>

#include "server/query/blocks.hpp"
#include "server/query/overview.hpp"

namespace tidemark::viewer {

struct PickedGroup {
    server::HolderGroup group;
    server::BlockSet set;  // what the group's figures are about
    server::Grouping grouping = server::Grouping::StackAndLabel;
};

// A block may be picked together with its group; the others stand alone.
struct Pick {
    std::optional<PickedGroup> group;
    std::optional<server::Block> block;
    std::optional<server::AnomalyGroup> anomaly;
    std::optional<server::ZoneSummary> zone;

    bool empty() const { return !group && !block && !anomaly && !zone; }
};

class Selection : public QObject {
    Q_OBJECT

public:
    // Which blocks the list shows.
    const server::BlockSet& question() const { return question_; }
    void ask(const server::BlockSet& question);
    void askRange(server::TimeRange range);
    void askTime(server::Time time);
    void askPeak(server::Scope scope);
    // The range or instant that the question is about.
    std::optional<server::TimeRange> questionTime(const server::Overview& overview) const;

    const Pick& pick() const { return pick_; }
    void setPick(Pick pick);
    // Keeps the picked group if the block is one of its own.
    void pickBlock(const server::Block& block);
    // Brings the group up to date with a newer list, or gives a picked block its group.
    void updateGroup(std::optional<PickedGroup> group);
    // The same anomaly or zone, with newer figures.
    void updatePick(Pick pick);
    // Sorted.
    std::vector<server::SiteIndex> highlightedSites() const;

    // The block under the pointer, which the details show in place of the pick.
    const std::optional<server::Block>& preview() const { return preview_; }
    void setPreview(const std::optional<server::Block>& block);

    bool empty() const { return pick_.empty() && question_ == server::BlockSet{}; }
    // Drops the pick, or else the question.
    void stepBack();
    void clear();

signals:
    void questionChanged();
    void pickChanged();
    void pickUpdated();  // the same thing is picked, with newer figures
    void previewChanged();

private:
    server::BlockSet question_;
    Pick pick_;
    std::optional<server::Block> preview_;
};

// Null for a place or pool that has had no block.
const protocol::Totals* totalsOf(const server::Overview& overview, server::Scope scope);
const server::PoolInfo* findPool(const server::Overview& overview, server::PoolId pool);

}  // namespace tidemark::viewer
