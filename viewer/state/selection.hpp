// What the user has pointed at. The timeline, the lists and the details all follow it.
#pragma once

#include <QObject>
#include <span>

#include "server/analysis/findings/findings.hpp"
#include "server/analysis/leaks/scanned_groups.hpp"
#include "server/query/gpu_work.hpp"
#include "server/query/tables.hpp"

namespace tidemark::viewer {

struct PickedGroup {
    server::HolderGroup group;
    server::BlockSet set;  // what the group's figures are about, with the filter
    server::Grouping grouping = server::Grouping::StackAndLabel;
    // A node of a tree: `group.name` is its name, and `group.stack` one of the stacks through it.
    bool isBranch = false;
    server::ScanPlace place;
};

// A group of the capture that the shown one is compared with, and that the shown one lacks.
struct AbsentGroup {
    server::CapturePtr capture;
    QString captureName;
    PickedGroup group;
};

struct PickedFinding {
    server::CapturePtr capture;  // the snapshot that was searched
    std::shared_ptr<const server::Findings> findings;
    std::size_t index = 0;

    const server::Finding& finding() const { return findings->list[index]; }
};

// A block may be picked together with its group; the others stand alone.
struct Pick {
    std::optional<PickedGroup> group;
    std::optional<server::Block> block;
    std::optional<server::AnomalyGroup> anomaly;
    std::optional<server::ZoneSummary> zone;
    std::optional<server::KernelSummary> kernel;  // all the GPU work of one name
    std::optional<server::GpuWorkInfo> gpuWork;
    std::optional<server::Failure> failure;
    std::optional<PickedFinding> finding;
    std::optional<AbsentGroup> absent;

    bool empty() const {
        return !group && !block && !anomaly && !zone && !kernel && !gpuWork && !failure &&
               !finding && !absent;
    }
};

class Selection : public QObject {
    Q_OBJECT

public:
    // Which blocks the list shows. Its filter is empty: the Lens has that.
    const server::BlockSet& question() const { return question_; }
    void ask(const server::BlockSet& question);
    void askRange(server::TimeRange range);
    void askTime(server::Time time);
    void askPeak(server::Scope scope);
    // The range or instant that the question is about.
    std::optional<server::TimeRange> questionTime(const server::Overview& overview) const;
    // The instant that the question is about: the end of a range, else of the capture.
    server::Time cursor(const server::Overview& overview) const;

    const Pick& pick() const { return pick_; }
    void setPick(Pick pick);
    // Keeps the picked group if the block is one of its own.
    void pickBlock(const server::Block& block);
    // Brings the group up to date with a newer list, or gives a picked block its group.
    void updateGroup(std::optional<PickedGroup> group);
    // The same anomaly, zone, kernel or finding, with newer figures.
    void updatePick(Pick pick);
    // Sorted, and valid until the pick changes.
    std::span<const server::SiteIndex> highlightedSites() const;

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
// The questions about the first pools' own peaks; none if there is only one pool.
std::vector<server::BlockSet> poolPeaks(const server::Overview& overview);

}  // namespace tidemark::viewer
