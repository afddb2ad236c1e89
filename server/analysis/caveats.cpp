#include "server/analysis/caveats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "server/analysis/resident_account.hpp"
#include "server/base/format.hpp"
#include "server/query/curves.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kSampledPool = "malloc";
constexpr std::size_t kGapsTold = 5;
// Allocators, stacks and code generators add to resident memory, but seldom this much.
constexpr std::uint64_t kResidentFactor = 3;
constexpr std::uint64_t kResidentSlack = std::uint64_t{64} << 20;

using Caveats = std::vector<Caveat>;

void addGaps(const Overview& overview, const std::optional<ResidentAccount>& account,
             Caveats& caveats) {
    if (!overview.ended)
        caveats.push_back({"cut_short", "The capture was cut short, before the program's end."});
    if (account && account->stopsNearLimit)
        caveats.back().text += " " + account->explainLikelyKill();
    if (overview.isOneInstant()) return;
    const std::size_t told = std::min(overview.gaps.size(), kGapsTold);
    for (const Gap& gap : std::span(overview.gaps).first(told))
        caveats.push_back({"gap", gap.description});
    if (const std::size_t more = overview.gaps.size() - told; more > 0)
        caveats.push_back({"gap", "The capture has " + formatCount(more, "more gap") + "."});
    if (overview.counts.lostEvents > 0)
        caveats.push_back(
            {"lost_events", fmt::format("In all, {} went unrecorded; any figure may be wrong.",
                                        formatCount(overview.counts.lostEvents, "event"))});
}

void addOmissions(const Overview& overview, Caveats& caveats) {
    const protocol::EventCounts& counts = overview.counts;
    if (isEstimate(overview))
        caveats.push_back(
            {"sampled", fmt::format("Allocations were sampled, about one in every {}. Each figure "
                                    "that includes the pool malloc is an estimate, marked ~.",
                                    formatBytes(overview.process.sampleBytes))});
    if (counts.pausedAllocations > 0)
        caveats.push_back(
            {"paused", fmt::format("The program paused recording, so no figure includes {} made "
                                   "meanwhile ({} since freed).",
                                   formatCount(counts.pausedAllocations, "allocation"),
                                   formatCount(counts.pausedFrees))});
    if (counts.droppedGpuRecords > 0)
        caveats.push_back({"dropped_gpu_records",
                           fmt::format("The driver dropped {}, so kernels and copies are missing.",
                                       formatCount(counts.droppedGpuRecords, "GPU record"))});
    for (const protocol::Notice& notice : overview.notices)
        caveats.push_back({"notice", notice.text});
}

void addUnknowns(const Overview& overview, Caveats& caveats) {
    const protocol::Process& process = overview.process;
    std::vector<std::string_view> missing;
    if (overview.isOneInstant()) missing.emplace_back("the peak");
    if (process.unknown.blocks) missing.emplace_back("how many blocks there were");
    if (process.unknown.turnover) missing.emplace_back("how much was allocated in all");
    if (process.unknown.lifetimes) missing.emplace_back("how long any block lived");
    if (missing.empty()) return;
    std::string text = overview.isOneInstant() ? "The file is one instant, and does not tell "
                                               : "The file does not tell ";
    for (const std::string_view& what : missing)
        text.append(&what == &missing.front()  ? ""
                    : &what == &missing.back() ? " or "
                                               : ", ")
            .append(what);
    text += ".";
    if (process.timeUnit == protocol::TimeUnit::Instructions)
        text += " Its times count instructions.";
    if (process.timeUnit == protocol::TimeUnit::BytesOfWork)
        text += " Its times count the work done, in bytes allocated and freed.";
    caveats.push_back({kUnknownsCaveat, std::move(text), false});
}

// An older capture does not name its origin, but `tidemark run` always gives it a pool `malloc`.
bool hasMacrosOnly(const Capture& capture) {
    const protocol::Process& process = overviewOf(capture).process;
    const std::vector<protocol::PoolDef> pools = definedPools(capture);
    if (std::ranges::count(pools, kSampledPool, &protocol::PoolDef::name) > 0) return false;
    return process.origin == protocol::Origin::Linked ||
           (process.origin == protocol::Origin::Unknown && process.pid != 0 && !pools.empty());
}

void addCircumstances(const Overview& overview, Caveats& caveats) {
    const protocol::Process& process = overview.process;
    if (overview.counts.waits > 0)
        caveats.push_back({"waits",
                           fmt::format("Recording held threads up: {}, {} in all.",
                                       formatCount(overview.counts.waits, "wait"),
                                       formatDuration(overview.counts.waitTime)),
                           false});
    if (process.pid != 0 && process.stackDepth == 0)
        caveats.push_back({"no_stacks", "Stacks were turned off.", false});
    if (!process.unknown.turnover && std::ranges::any_of(overview.pools, [](const PoolInfo& pool) {
            return pool.totals.earlierBlocks > 0;
        }))
        caveats.push_back({"earlier_blocks",
                           "Some blocks were allocated before the imported history starts. They "
                           "count as live, but not as allocations.",
                           false});
    if (process.wasAttached)
        caveats.push_back(
            {"attached",
             "Tidemark attached to this process while it ran. Earlier blocks count only in "
             "resident memory.",
             false});
    if (process.forkedFrom != 0)
        caveats.push_back({"forked",
                           fmt::format("No figure includes the blocks inherited from pid {}.",
                                       process.forkedFrom),
                           false});
}

std::uint64_t hostPeak(const Overview& overview) {
    const auto host = std::ranges::find(overview.places, protocol::kHost, &protocol::Totals::key);
    return host == overview.places.end() ? 0 : host->peakBytes;
}

// For a capture that has the counters but no breakdown.
std::string explainTop(const Overview& overview, const ResidentMemory& resident) {
    const std::uint64_t seen = hostPeak(overview);
    const std::uint64_t anonymous = resident.anonymousBytes;
    const auto estimate = [&](std::uint64_t bytes) {
        return markedIf(isEstimate(overview), formatBytes(bytes));
    };
    const std::string above = overview.process.forkedFrom != 0
                                  ? " above the peak (inherited pages, stacks, allocator overhead)"
                                  : " above the peak (stacks, statics, allocator overhead)";
    return fmt::format(
        "In top, RES was seen at up to {} of code, files and shared memory plus {} of anonymous "
        "memory, which is {}.",
        formatBytes(resident.fileBytes), formatBytes(anonymous),
        anonymous >= seen ? estimate(anonymous - seen) + above
                          : estimate(seen - anonymous) +
                                " below the peak (untouched, shared or short-lived blocks)");
}

// A sentence with a space before it, or nothing.
std::string explainVirtual(const ResidentMemory& resident) {
    if (resident.mappedFileBytes + resident.reservedBytes < kResidentSlack) return {};
    std::string unbacked;
    for (const auto& [bytes, name] : {std::pair(resident.mappedFileBytes, "mapped files"),
                                      std::pair(resident.reservedBytes, "reservations")})
        if (bytes != 0)
            unbacked += fmt::format("{}{} of {}", unbacked.empty() ? "" : " and ",
                                    formatBytes(bytes), name);
    return fmt::format(" In top, VIRT also has {}.", unbacked);
}

void addUnseen(const Overview& overview, const ResidentMemory& resident,
               const std::optional<ResidentAccount>& account, Caveats& caveats) {
    if (account) {
        const std::uint64_t bytes = account->peak.bytesOf(ResidentKind::Unexplained);
        if (account->hasBlocks && bytes > kResidentSlack && bytes > account->peak.bytes / 2)
            caveats.push_back(
                {"unseen", fmt::format("{} of resident memory is unexplained. No list "
                                       "of blocks includes that memory.",
                                       formatBytes(bytes))});
        return;
    }
    // A forked process has its parent's pages, but not its blocks.
    if (overview.process.forkedFrom == 0 && !overview.process.wasAttached &&
        resident.anonymousBytes > kResidentFactor * hostPeak(overview) + kResidentSlack)
        caveats.push_back(
            {"unseen", fmt::format("{} of anonymous memory was resident, far more than was "
                                   "seen; the program may have an allocator of its own linked in.",
                                   formatBytes(resident.anonymousBytes))});
}

void addResident(const Capture& capture, const std::optional<ResidentAccount>& account,
                 Caveats& caveats) {
    const Overview& overview = overviewOf(capture);
    const ResidentMemory resident = peakResidentMemory(capture).value_or(ResidentMemory{});
    const std::uint64_t anonymous = resident.anonymousBytes;
    if (anonymous == 0 && !account) return;
    addUnseen(overview, resident, account, caveats);
    // Shared anonymous mappings are part of the peak, but the kernel counts them with files.
    if (anonymous != 0 &&
        hostPeak(overview) > kResidentFactor * anonymous + resident.fileBytes + kResidentSlack)
        caveats.push_back(
            {"untouched",
             fmt::format(
                 "Much of the peak was never touched, or was held only briefly: about {} of "
                 "anonymous memory was seen resident.",
                 formatBytes(anonymous))});
    const bool ranOut = account && (account->wasOomKilled || account->stopsNearLimit);
    if (!ranOut && resident.limitBytes != 0 && anonymous > resident.limitBytes / 10 * 9)
        caveats.push_back(
            {"near_limit",
             fmt::format("Anonymous memory reached {}, and the control group's limit is {}.",
                         formatBytes(anonymous), formatBytes(resident.limitBytes))});
    caveats.push_back({kResidentCaveat,
                       account ? account->explainDifference()
                               : explainTop(overview, resident) + explainVirtual(resident),
                       false});
}

// `counter` is in MiB.
std::uint64_t highestBytes(const Capture& capture, std::string_view counter) {
    const std::vector<std::string> names = counterNames(capture);
    const std::size_t index = std::ranges::find(names, counter) - names.begin();
    const Curve curve = counterCurve(capture, index, {{0, overviewOf(capture).end}, 1});
    const double bytes = curve.front().max * (1 << 20);
    return bytes > 0 && bytes < 0x1p60 ? std::llround(bytes) : 0;
}

}  // namespace

std::vector<Caveat> caveatsOf(const Capture& capture) {
    const Overview& overview = overviewOf(capture);
    Caveats caveats;
    const std::optional<ResidentAccount> account = residentAccountOf(capture);
    addGaps(overview, account, caveats);
    addOmissions(overview, caveats);
    addUnknowns(overview, caveats);
    addCircumstances(overview, caveats);
    addResident(capture, account, caveats);
    if (hasMacrosOnly(capture))
        caveats.push_back({"no_malloc",
                           "malloc was not recorded, only what the app reported. Use tidemark run "
                           "to record malloc too.",
                           false});
    std::ranges::stable_sort(caveats, std::greater{}, &Caveat::warns);
    return caveats;
}

bool isEstimate(const Overview& overview, const Scope& scope) {
    if (overview.process.sampleBytes == 0) return false;
    if (scope.kind == Scope::Kind::Total) return true;
    if (scope.kind == Scope::Kind::Place) return scope.key == protocol::kHost;
    return std::ranges::any_of(overview.pools, [&](const PoolInfo& pool) {
        return pool.totals.key == scope.key && pool.definition.name == kSampledPool;
    });
}

bool isEstimate(const Overview& overview, const HolderGroup& group) {
    return overview.process.sampleBytes != 0 && (group.pool == 0 || group.poolName == kSampledPool);
}

std::optional<ResidentMemory> peakResidentMemory(const Capture& capture) {
    // Its peak may lie in the detail that is missing.
    if (overviewOf(capture).loading) return std::nullopt;
    const std::vector<Gap>& gaps = overviewOf(capture).gaps;
    if (!gaps.empty() && gaps.front().kind == Gap::Kind::Trimmed) return std::nullopt;
    const std::uint64_t anonymous = highestBytes(capture, "Resident anon (MiB)");
    if (anonymous == 0) return std::nullopt;
    return ResidentMemory{anonymous, highestBytes(capture, "Resident files (MiB)"),
                          highestBytes(capture, "Mapped files (MiB)"),
                          highestBytes(capture, "Reserved (MiB)"),
                          highestBytes(capture, "Limit (MiB)")};
}

}  // namespace tidemark::server
