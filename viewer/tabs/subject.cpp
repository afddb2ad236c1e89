#include "viewer/tabs/subject.hpp"

#include "server/analysis/caveats.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/scans.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using SubjectKind = server::BlockSet::Kind;

server::BlockSet setOf(Measure measure, const server::BlockSet& question) {
    const auto over = [&](SubjectKind inRange, SubjectKind whole) {
        return question.kind == SubjectKind::LeakedInRange
                   ? server::BlockSet{inRange, question.range}
                   : server::BlockSet{whole};
    };
    switch (measure) {
        case Measure::Kept: return over(SubjectKind::KeptInRange, SubjectKind::LiveAtEnd);
        case Measure::Bytes:
        case Measure::Count: return over(SubjectKind::AllocatedInRange, SubjectKind::Allocated);
        case Measure::Temporaries:
            return over(SubjectKind::TemporaryInRange, SubjectKind::Temporary);
        default: return question;
    }
}

QString emptyTextOf(const Subject& subject, const server::Overview& overview) {
    if (subject.scan && server::hasFailed(*subject.scan))
        return noScanText(subject.scan->info.failure);
    if (overview.total.allocations == 0) return "No allocation has been recorded.";
    if (!subject.set.filter.empty()) return "No such block passes the filter.";
    if (subject.measure == Measure::Runtime) return "The runtimes keep nothing.";
    if (subject.measure == Measure::Suppressed) return "The suppressions hide nothing.";
    if (subject.measure == Measure::Reachable) return "No such block is still reachable.";
    if (subject.judged && subject.listsLeaks() && overview.total.liveCount() > 0) {
        return QString(
                   "The scan found no lost block%1%2.\nThe Holders tab shows what keeps the rest "
                   "of the memory.")
            .arg(server::isEstimate(overview) ? " among the samples" : "",
                 subject.set.kind == SubjectKind::LeakedInRange
                     ? " that was allocated in this range"
                     : "");
    }
    switch (subject.set.kind) {
        case SubjectKind::LiveAtEnd:
            return QString(server::isEstimate(overview)      ? "No leaks among the samples."
                           : overview.total.liveCount() == 0 ? "Every block has been freed."
                                                             : "No leaks.") +
                   "\nClick Peak, at the top, to see who held the most.";
        case SubjectKind::LeakedInRange: return "No block allocated in this range is still alive.";
        case SubjectKind::KeptInRange: return "No block allocated in this range outlives it.";
        case SubjectKind::AllocatedInRange: return "Nothing was allocated in this range.";
        case SubjectKind::Temporary:
        case SubjectKind::TemporaryInRange:
            return "No block was freed before the next was allocated.";
        default: return "No block was alive then.";
    }
}

}  // namespace

Subject subjectOf(const Workspace& workspace, Measure measure, const server::BlockSet& question) {
    const Lens& lens = workspace.lens;
    const server::Capture& capture = *workspace.document.capture();
    Subject subject{.measure = measure,
                    .set = lens.filtered(setOf(measure, question)),
                    .live = workspace.document.live(),
                    .rules = lens.suppressions(),
                    .window = server::isWindow(capture)};
    if (isPartOfLeaks(measure) && question.kind == SubjectKind::LiveAtTime) {
        for (const server::ScanPtr& scan : server::scansOf(capture)) {
            if (question == instantOf(*scan)) subject.scan = scan;
        }
        // A capture keeps only its last few scans.
        if (!subject.scan) subject.measure = Measure::Live;
        if (subject.scan) subject.set.filter = filterForScans(lens.filter());
    }
    subject.judged = subject.scan || server::verdictScanOf(capture);
    if (subject.regroups()) subject.grouping = lens.grouping();
    return subject;
}

server::BlockSet instantOf(const server::PointerScan& scan) {
    return {SubjectKind::LiveAtTime, {scan.info.time, scan.info.time}};
}

bool Subject::sortsLeaks() const {
    const bool atEnd = set.kind == SubjectKind::LiveAtEnd || set.kind == SubjectKind::LeakedInRange;
    return scan || (atEnd && (measure != Measure::Live || (!window && (!live || !rules.empty()))));
}

bool Subject::showsStandings() const {
    return judged && grouping == server::Grouping::StackAndLabel &&
           (listsLeaks() || measure == Measure::Reachable);
}

server::Leaks Subject::findLeaks(const server::Capture& capture, const std::stop_token& stop,
                                 const server::GroupLimit& limit) const {
    return scan ? server::findLeaksIn(capture, server::narrowedTo(capture, scan, set.filter), rules,
                                      limit)
                : server::findLeaks(capture, rules, set, grouping, stop, limit);
}

const server::Holders& Subject::partOf(const server::Leaks& leaks) const {
    if (measure == Measure::Reachable) return leaks.reachable;
    if (measure == Measure::Runtime) return leaks.runtime;
    return measure == Measure::Suppressed ? leaks.suppressed : leaks.leaked;
}
PickedGroup Subject::picked(server::HolderGroup group, bool isBranch) const {
    PickedGroup result{std::move(group), set, grouping, isBranch, {scan}};
    if (result.group.thread != 0) result.set.filter.thread = result.group.thread;
    return result;
}

bool Subject::isAbout(const PickedGroup& other) const {
    return other.grouping == grouping &&
           other.set == picked({.thread = other.group.thread}, false).set;
}

QString Subject::title(const server::Overview& overview) const {
    const bool whole = set.scope.kind == server::Scope::Kind::Total;
    const QString scope = scopeText(overview, set.scope);
    const QString from = " from " + rangeText(set.range, overview.process.timeUnit);
    const QString made = scan                                     ? ' ' + momentText(scan->info)
                         : set.kind == SubjectKind::LeakedInRange ? ", allocated" + from
                                                                  : "";
    if (judged && listsLeaks()) return "Leaks" + made;
    if (measure == Measure::Reachable) return "Still reachable" + made;
    if (measure == Measure::Runtime) return "Kept by the runtimes" + made;
    if (measure == Measure::Suppressed) return "Suppressed" + made;
    const QString sum = measure == Measure::Bytes ? "Bytes allocated" : "Number of allocations";
    switch (set.kind) {
        case SubjectKind::LiveAtEnd:
            if (live) return "Live now";
            if (window && overview.isOneInstant()) return "Live";
            if (window) return "Live where the file ends";
            return overview.ended ? "Leaks: never freed" : "Alive where the capture stops";
        case SubjectKind::LiveAtPeak:
            if (overview.isOneInstant()) return "Live";
            return "Holders of the peak" + (whole ? "" : " of " + scope);
        case SubjectKind::LiveAtTime:
            return "Alive at " + instantText(set.range.begin, 1000, overview.process.timeUnit) +
                   (whole ? "" : " in " + scope);
        case SubjectKind::LeakedInRange: return "Allocated" + from + " and still alive";
        case SubjectKind::KeptInRange: return "Allocated" + from + " and alive then";
        case SubjectKind::Allocated: return sum + ", freed or not";
        case SubjectKind::AllocatedInRange: return sum + from;
        case SubjectKind::Temporary: return "Temporaries: freed at once";
        case SubjectKind::TemporaryInRange: return "Temporaries" + from;
    }
    return {};
}

Caption Subject::caption(const server::Overview& overview, std::uint64_t count, std::uint64_t bytes,
                         const std::string& caveat) const {
    const bool estimate = server::isEstimate(overview, set.scope);
    return {title(overview),
            inBlocksText(overview, estimated(estimate, bytesText(bytes)), count, estimate),
            caveat.empty() ? emptyTextOf(*this, overview) : "Nothing can be listed.",
            displayText(caveat)};
}

}  // namespace tidemark::viewer
