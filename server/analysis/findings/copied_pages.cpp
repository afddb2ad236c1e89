#include "server/analysis/findings/copied_pages.hpp"

#include "server/analysis/findings/site_lines.hpp"
#include "server/analysis/findings/wording.hpp"
#include "server/analysis/leaks/holder_tree.hpp"
#include "server/base/hash.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/resident.hpp"

namespace tidemark::server {
namespace {

// Each share is one part in so many. Every forked child copies a few pages.
constexpr std::uint64_t kLeastCopiesBytes = std::uint64_t{16} << 20;
constexpr std::uint64_t kLeastShareOfParent = 5;
constexpr std::uint64_t kLeastShareOfCopies = 8;  // for a line to be named

using CopiedLine = SiteLine<protocol::CopiedSite, &protocol::CopiedSite::copiedBytes>;

bool isPythonStack(const Capture& capture, StackIndex stack) {
    const std::vector<SourceFrame> frames = framesOf(capture, stack);
    return !frames.empty() &&
           headlineRank(frames[headlineFrame(frames)]) <= HeadlineRank::PythonPlumbing;
}

std::string howToKeepSharing(const Capture& capture, StackIndex stack) {
    if (isPythonStack(capture, stack))
        return "In Python, even reading an object writes its reference count, which copies its "
               "page. Keep such data in a few large objects, such as a NumPy array, an Arrow table "
               "or a tensor, and not in a list or dict of small ones. Call gc.freeze() before the "
               "fork, so that the garbage collector does not write to them either. If the children "
               "change an array, put it in shared memory.";
    return "A write by the parent or by a child copies the whole page. Keep the fields that "
           "change, "
           "such as counters and reference counts, apart from the data that is only read. Put what "
           "all must change in shared memory, or fork while there are few writes.";
}

void describeCopies(const ResidentBreakdown& state, const std::string& detail, Finding& finding) {
    const protocol::ResidentInfo& info = state.info;
    finding.range = {info.time, info.time};
    finding.certain = finding.certain && !info.isEstimate;
    finding.message = fmt::format(
        "{} {}{} in copies of this process's pages, since those were written to after the fork. {} "
        "Copies add to the memory of the job, but not to the RSS of any process.",
        info.copiers == 1 ? "A forked child holds"
                          : formatCount(info.copiers) + " forked children hold",
        info.isEstimate ? "about " : "", formatBytes(info.copiedBytes), detail);
    finding.evidence = {bytesEvidence("copied_bytes", "All copies", info.copiedBytes),
                        countEvidence("children", "Children with copies", info.copiers),
                        bytesEvidence("resident_bytes", "Resident in the parent", state.total())};
}

Finding blameForCopies(const SiteGroups& groups, const ResidentBreakdown& state,
                       const CopiedLine& line) {
    Finding finding = line.start(groups, FindingKind::CopyOnWrite);
    finding.bytes = std::min(line.sum.copiedBytes, state.info.copiedBytes);
    finding.certain = !groups[groups.of(line.leader).group].sampled;
    const std::string unit = finding.poolName == "mmap" ? "mapping" : "block";
    std::string detail = fmt::format("Of that, {}{} was copied from this line's {} ({})",
                                     finding.certain ? "" : "about ", formatBytes(finding.bytes),
                                     line.sum.count == 1 ? unit : formatCount(line.sum.count, unit),
                                     formatBytes(line.sum.bytes));
    const std::optional<Fate> fate = fateOf(groups.capture(), finding.sites);
    if (fate && fate->holderBytes > line.sum.bytes / 2 && !fate->holder.empty())
        detail += ", held by " + fate->holder;
    describeCopies(state, detail + ".", finding);
    finding.evidence.push_back(countEvidence("blocks", "Blocks on copied pages", line.sum.count));
    finding.evidence.push_back(bytesEvidence("block_bytes", "Their size", line.sum.bytes));
    finding.advice = howToKeepSharing(groups.capture(), finding.stack);
    return finding;
}

}  // namespace

void findCopiedPages(const SiteGroups& groups, const TimeRange& range, const Wanted& wanted,
                     Findings& findings) {
    const BreakdownPtr state = residentBreakdown(groups.capture(), ResidentMoment::MostCopied);
    if (!state || !range.contains(state->info.time)) return;
    const std::uint64_t copiedBytes = state->info.copiedBytes;
    if (copiedBytes < std::max(kLeastCopiesBytes, state->total() / kLeastShareOfParent)) return;

    const std::vector<CopiedLine> lines = CopiedLine::join(groups, state->copies);
    std::vector<Finding> found;
    for (const CopiedLine& line : lines)
        if (line.sum.copiedBytes >= copiedBytes / kLeastShareOfCopies)
            found.push_back(blameForCopies(groups, *state, line));
    if (found.empty()) {
        Finding& finding = found.emplace_back();
        finding.kind = FindingKind::CopyOnWrite;
        finding.key = mixHash(static_cast<std::uint64_t>(finding.kind), kLeastCopiesBytes);
        finding.bytes = copiedBytes;
        describeCopies(*state, "No single line allocated much of what was copied.", finding);
        finding.advice = howToKeepSharing(
            groups.capture(), lines.empty() ? 0 : lines.front().start(groups, finding.kind).stack);
    }
    listLargest(std::move(found), wanted, FindingKind::CopyOnWrite, findings);
}

}  // namespace tidemark::server
