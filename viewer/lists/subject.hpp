// Which blocks the Memory tab is about, whether it draws them as a list, a tree or a chart.
#pragma once

#include "server/leaks/leaks.hpp"
#include "viewer/lists/tab.hpp"

namespace tidemark::viewer {

enum class Measure {
    Live,        // as the selection asks: the leaks, a peak, an instant, what a range left behind
    Runtime,     // live at the end, and kept by the C and C++ runtimes
    Suppressed,  // live at the end, and hidden by a rule
    Kept,        // allocated in the range, and live when it ends
    Bytes,
    Count,
    Temporaries,
};

struct Subject {
    Measure measure = Measure::Live;
    server::BlockSet set;
    server::Grouping grouping = server::Grouping::StackAndLabel;
    bool live = false;
    server::Suppressions rules;

    bool byCount() const { return measure == Measure::Count || measure == Measure::Temporaries; }
    // Whether leaks are told from what the runtimes keep and from what is suppressed.
    bool sortsLeaks() const;
    const server::Holders& partOf(const server::Leaks& leaks) const;
    PickedGroup picked(server::HolderGroup group, bool isBranch) const;
    bool isAbout(const PickedGroup& other) const;

    QString title(const server::Overview& overview) const;
    Caption caption(const server::Overview& overview, std::uint64_t count, std::uint64_t bytes,
                    const std::string& caveat) const;
};

// What `measure` makes of the selected time.
Subject subjectOf(const Workspace& workspace, Measure measure, const server::BlockSet& question);

ListRowsPtr holderRows(server::CapturePtr capture, Subject subject, server::Holders holders,
                       const std::optional<server::Leaks>& leaks);
std::vector<Column> holderColumns(const Subject& subject);
// The one that the rows come sorted by.
int holderOrder(const Subject& subject);

}  // namespace tidemark::viewer
