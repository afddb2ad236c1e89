// Which blocks the Memory tab is about, whether it draws them as a list, a tree or a chart.
#pragma once

#include "server/analysis/leaks/leaks.hpp"
#include "viewer/tabs/tab.hpp"

namespace tidemark::viewer {

enum class Measure {
    Live,        // as the selection asks: the leaks, a peak, an instant, what a range left behind
    Leaks,       // the leaks alone: at the end, or at the instant of a scan on request
    Reachable,   // live at the end, and still pointed to
    Runtime,     // live at the end, and kept by the C and C++ runtimes
    Suppressed,  // live at the end, and hidden by a rule
    Kept,        // allocated in the range, and live when it ends
    Bytes,
    Count,
    Temporaries,
};

// Whether it is one of the lists into which server::Leaks sorts the live blocks.
inline bool isPartOfLeaks(Measure measure) {
    return measure >= Measure::Leaks && measure <= Measure::Suppressed;
}

struct Subject {
    Measure measure = Measure::Live;
    server::BlockSet set;
    server::Grouping grouping = server::Grouping::StackAndLabel;
    bool live = false;
    server::Suppressions rules;
    // The scan on request that sorts the blocks, if `set` is its instant. It may have failed.
    server::ScanPtr scan;
    bool judged = false;  // a scan tells the lost blocks from the reachable ones
    bool window = false;  // the capture is a view of a running program, and has no leaks

    bool byCount() const { return measure == Measure::Count || measure == Measure::Temporaries; }
    // Whether leaks are told from what is reachable, kept by the runtimes or suppressed.
    bool sortsLeaks() const;
    bool listsLeaks() const {
        return sortsLeaks() && (measure == Measure::Live || measure == Measure::Leaks);
    }
    // Whether its rows have a verdict or a holder each.
    bool showsStandings() const;
    // Whether the Lens's grouping applies.
    bool regroups() const {
        return !scan && measure != Measure::Runtime && measure != Measure::Suppressed;
    }
    server::Leaks findLeaks(const server::Capture& capture, const std::stop_token& stop,
                            const server::GroupLimit& limit = {}) const;
    const server::Holders& partOf(const server::Leaks& leaks) const;
    PickedGroup picked(server::HolderGroup group, bool isBranch) const;
    bool isAbout(const PickedGroup& other) const;

    QString title(const server::Overview& overview) const;
    Caption caption(const server::Overview& overview, std::uint64_t count, std::uint64_t bytes,
                    const std::string& caveat) const;
};

// What `measure` makes of the selected time.
Subject subjectOf(const Workspace& workspace, Measure measure, const server::BlockSet& question);

// The question about the instant of a scan.
server::BlockSet instantOf(const server::PointerScan& scan);

ListRowsPtr holderRows(server::CapturePtr capture, Subject subject, server::Holders holders,
                       const std::optional<server::Leaks>& leaks);
std::vector<Column> holderColumns(const Subject& subject);
// The one that the rows come sorted by.
int holderOrder(const Subject& subject);

}  // namespace tidemark::viewer
