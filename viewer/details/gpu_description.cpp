// The descriptions of GPU work, of devices and of failed allocations.
#include <unordered_map>
#include <unordered_set>

#include "server/analysis/caveats.hpp"
#include "server/query/frame_names.hpp"
#include "viewer/details/description.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

using protocol::AccessKind;
using protocol::GpuWorkKind;

const char* workKindTitle(GpuWorkKind kind) {
    return kind == GpuWorkKind::Kernel ? "Kernel" : kind == GpuWorkKind::Copy ? "Copy" : "Memset";
}

QString workName(const std::string& name, GpuWorkKind kind) {
    if (name.empty()) return workKindTitle(kind);
    return displayText(kind == GpuWorkKind::Kernel ? server::shortFunction({.function = name})
                                                   : name);
}

const char* participleOf(AccessKind kind) {
    switch (kind) {
        case AccessKind::Read: return "read";
        case AccessKind::Write: return "written";
        case AccessKind::Possible: return "may be used";
        case AccessKind::Use: break;
    }
    return "used";
}

QString extentText(const protocol::Extent& extent) {
    return QString("%1 × %2 × %3").arg(extent.x).arg(extent.y).arg(extent.z);
}

QString percentText(double share) { return QString("%1%").arg(qRound(100 * share)); }

server::BlockSet aliveAt(server::Time time, server::Scope scope = {}) {
    return {server::BlockSet::Kind::LiveAtTime, {time, time}, scope};
}

LinkList touchedList(const server::Capture& capture, const server::GpuWorkInfo& work,
                     const Relations& relations) {
    LinkList list{
        .heading = work.kind == GpuWorkKind::Kernel ? "Blocks that it may touch" : "Blocks",
        .placeholder = relations.known() ? "No access to a recorded block is known." : "Working…"};
    for (const auto& [block, kind] : relations.blocks()) {
        Link link = linkTo(capture, block);
        if (kind != AccessKind::Possible) link.note = dotted({participleOf(kind), link.note});
        list.links.push_back(std::move(link));
    }
    if (!list.links.empty()) list.aside = countText(list.links.size());
    return list;
}

}  // namespace

Description describeGpuWork(const server::Capture& capture, const server::GpuWorkInfo& work,
                            const Relations& relations) {
    Description description{.kind = QString("%1 on %2, stream %3")
                                        .arg(workKindTitle(work.kind), placeTitle(work.device),
                                             streamName(work.stream)),
                            .title = workName(work.name, work.kind),
                            .facts = {{"Start", instantText(work.range.begin, 1000)},
                                      {"Duration", durationText(work.range.length())}},
                            .related = touchedList(capture, work, relations)};
    std::vector<Fact>& facts = description.facts;
    if (!work.name.empty() && displayText(work.name) != description.title)
        facts.insert(facts.begin(), {"Name", displayText(work.name), true});
    if (work.grid.x != 0)
        facts.insert(facts.end(),
                     {{"Grid", extentText(work.grid)}, {"Block", extentText(work.block)}});
    if (work.kind != GpuWorkKind::Kernel)
        facts.push_back({"Size", exactBytesText(work.bytes), true});
    if (work.correlation != 0) facts.push_back({"Correlation", QString::number(work.correlation)});
    if (work.launchThread == 0) {
        description.note = "The call that launched it was not recorded.";
        return description;
    }
    const server::Time queued = std::max<server::Time>(work.range.begin - work.launchTime, 0);
    facts.insert(facts.end(), {{"Queued", durationText(queued)},
                               {"Thread", threadText(capture, work.launchThread)},
                               {"Zone", textOrDash(work.launchZone)}});
    if (work.launchStack != 0) description.stacks = {{"Launched by", work.launchStack}};
    return description;
}

Description describeKernel(const server::KernelSummary& kernel) {
    Description description{.kind = QString(workKindTitle(kernel.kind)) + ", all of this name",
                            .title = workName(kernel.name, kernel.kind),
                            .facts = factsOf(kernel.totals, kernel.mean(), false),
                            .note =
                                "Its bytes came and went on the device while it ran. Click "
                                "one on the timeline for its launch site and its blocks."};
    if (kernel.movedBytes > 0)
        description.facts.push_back({"Moved", exactBytesText(kernel.movedBytes), true});
    return description;
}

void addUses(Description& description, const server::Capture& capture,
             const server::BlockUses& uses) {
    if (!uses.freeLabel.empty())
        description.facts.push_back({"Freed as", displayText(uses.freeLabel), true});
    if (uses.accessCount == 0) return;
    description.facts.insert(description.facts.end(),
                             {{"Accesses", countText(uses.accessCount)},
                              {"Last use", instantText(uses.lastAccess, 1000)}});
    std::vector<std::pair<server::Time, Link>> rows;
    std::unordered_map<std::uint64_t, AccessKind> kinds;  // by correlation
    for (const server::BlockAccess& access : uses.accesses) kinds[access.correlation] = access.kind;
    std::unordered_set<std::uint64_t> ran;
    for (const server::GpuWorkInfo& work : uses.work) {
        ran.insert(work.correlation);
        const AccessKind kind = kinds[work.correlation];
        rows.emplace_back(work.range.begin,
                          Link{.text = workName(work.name, work.kind),
                               .note = kind == AccessKind::Possible ? displayText(work.launchZone)
                                                                    : participleOf(kind),
                               .target = work});
    }
    for (const server::BlockAccess& access : uses.accesses) {
        if (access.correlation != 0 && ran.contains(access.correlation)) continue;
        rows.emplace_back(access.time,
                          Link{.text = access.correlation == 0 ? threadText(capture, access.thread)
                                                               : "Unrecorded GPU work",
                               .note = participleOf(access.kind),
                               .target = aliveAt(access.time)});
    }
    std::ranges::stable_sort(rows, {}, &std::pair<server::Time, Link>::first);
    LinkList& list = description.related;
    for (auto& [time, link] : rows) {
        link.figure = instantText(time, 100'000);
        list.links.push_back(std::move(link));
    }
    list.heading = uses.work.empty() ? "Used by" : "May be used by";
    list.aside = (uses.accesses.size() < uses.accessCount ? "first " : "") + countText(rows.size());
}

Description describeFailure(const server::Capture& capture, const server::Failure& failure) {
    const bool estimate =
        server::isEstimate(server::overviewOf(capture),
                           {server::Scope::Kind::Pool, static_cast<std::int32_t>(failure.pool.id)});
    Description description{.kind = "Out of memory at " + instantText(failure.time, 1000),
                            .title = failure.stack != 0
                                         ? stackTitle({capture, failure.stack})
                                         : "A request for " + bytesText(failure.bytes),
                            .facts = {{"Asked for", exactBytesText(failure.bytes), true},
                                      {"Pool", textOrDash(failure.pool.name)},
                                      {"Thread", threadText(capture, failure.thread)},
                                      {"Allocated", sizeText(failure.liveBytes, estimate)}},
                            .stacks = {{"Stack", failure.stack}},
                            .note = "Findings tells whether memory was full or only fragmented."};
    if (failure.reservedBytes != 0)
        description.facts.push_back({"Reserved", bytesText(failure.reservedBytes)});
    if (failure.deviceTotalBytes != 0) {
        description.facts.push_back(
            {placeTitle(failure.pool.device),
             bytesText(failure.deviceFreeBytes) + " free of " + bytesText(failure.deviceTotalBytes),
             true});
    }
    return description;
}

Description describeDevice(const server::DeviceBreakdown& breakdown) {
    using server::DeviceFigure;
    const protocol::DeviceSnapshot& snapshot = breakdown.snapshot;
    Description description{
        .kind =
            placeTitle(snapshot.device) + ", as its driver saw it at " + instantText(snapshot.time),
        .title = bytesText(breakdown.usedBytes) + " used of " + bytesText(snapshot.totalBytes),
        .facts = {{"Free", bytesText(snapshot.freeBytes)},
                  {"In use", percentText(figureOf(snapshot, DeviceFigure::DeviceUse))},
                  {"Reserved",
                   bytesText(snapshot.reservedBytes) + ", at most " +
                       bytesText(snapshot.peakReservedBytes) + " so far",
                   true},
                  {"Allocated",
                   bytesText(snapshot.allocatedBytes) + ", at most " +
                       bytesText(snapshot.peakAllocatedBytes) + " so far",
                   true},
                  {"Filled",
                   percentText(figureOf(snapshot, DeviceFigure::ReservedUse)) +
                       " of what is reserved",
                   true}},
        .related = {.heading = "What nvidia-smi's figure is made of"}};
    for (const server::DevicePart& part : breakdown.parts) {
        const auto whole = static_cast<double>(std::max<std::uint64_t>(breakdown.usedBytes, 1));
        const bool remainder = &part == &breakdown.parts.back();
        Link link{.text = remainder ? "Remainder" : displayText(part.name),
                  .note = part.unusedRest ? "unused" : "",
                  .figure = (part.bytes < 0 ? "−" : "") + bytesText(std::abs(part.bytes)),
                  .share = std::clamp(static_cast<double>(part.bytes) / whole, 0.0, 1.0)};
        if (remainder)
            description.note =
                "The remainder is in no recorded block: " + displayText(part.name).toLower() + '.';
        if (part.pool != 0) {
            link.target = aliveAt(
                snapshot.time, {server::Scope::Kind::Pool, static_cast<std::int32_t>(part.pool)});
        }
        description.related.links.push_back(std::move(link));
    }
    return description;
}

LinkList listDevices(const server::Overview& overview) {
    LinkList list{.heading = overview.snapshots.empty() ? "" : "Devices"};
    for (const protocol::DeviceSnapshot& snapshot : overview.snapshots) {
        list.links.push_back(
            {.text = placeTitle(snapshot.device),
             .note = "last used, of " + bytesText(snapshot.totalBytes),
             .figure = bytesText(server::usedBytesOf(snapshot)),
             .target = aliveAt(snapshot.time, {server::Scope::Kind::Place, snapshot.device})});
    }
    return list;
}

}  // namespace tidemark::viewer
