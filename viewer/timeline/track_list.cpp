#include "viewer/timeline/track_list.hpp"

#include "server/analysis/caveats.hpp"
#include "server/query/devices.hpp"
#include "viewer/timeline/counter_track.hpp"
#include "viewer/timeline/instant_track.hpp"
#include "viewer/timeline/job_track.hpp"
#include "viewer/timeline/lifetime_track.hpp"
#include "viewer/timeline/memory_track.hpp"
#include "viewer/timeline/note_track.hpp"
#include "viewer/timeline/resident_track.hpp"
#include "viewer/timeline/span_track.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kMostStretch = 160;
// Of threads, and of counters. Nobody scrolls through more, and each costs time at every update.
constexpr std::size_t kMostRowTracks = 1000;
// With less room, the tracks of the host would push those of the devices out of sight.
constexpr int kRoomForHost = 560;
constexpr std::int64_t kTopGroup = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kCounterGroup = std::numeric_limits<std::int64_t>::max();

int leastHeight(const Track& track) { return track.collapsed() ? kTitleHeight : track.height(); }
bool stretches(const Track& track) { return track.stretches() && !track.collapsed(); }

const protocol::DeviceSnapshot* lastSnapshot(const server::Overview& overview,
                                             std::int32_t device) {
    const auto found =
        std::ranges::find(overview.snapshots, device, &protocol::DeviceSnapshot::device);
    return found == overview.snapshots.end() ? nullptr : &*found;
}

std::vector<const server::PoolInfo*> poolsOn(const server::Overview& overview, std::int32_t place) {
    std::vector<const server::PoolInfo*> pools;
    for (const server::PoolInfo& pool : overview.pools) {
        if (pool.definition.device == place) pools.push_back(&pool);
    }
    return pools;
}

// On the host, a nested pool often takes each block from its parent, and keeps nothing.
bool reserves(const server::PoolInfo& pool) {
    const std::uint64_t peak = pool.totals.peakBytes;
    return pool.reserved && (pool.definition.device != protocol::kHost ||
                             pool.reserved->peakBytes > peak + peak / 100);
}

QString summaryOf(const server::Overview& overview, const server::TrackGroup& group) {
    const server::Scope scope{server::Scope::Kind::Place, group.device};
    const protocol::Totals* totals = totalsOf(overview, scope);
    const protocol::DeviceSnapshot* snapshot = lastSnapshot(overview, group.device);
    const std::size_t pools = poolsOn(overview, group.device).size();
    const char* noun = group.device == protocol::kHost ? "thread" : "stream";
    return dotted(
        {totals ? "Peak " + sizeText(totals->peakBytes, server::isEstimate(overview, scope)) : "",
         snapshot && snapshot->totalBytes > 0 ? "capacity " + bytesText(snapshot->totalBytes) : "",
         pools > 0 ? counted(pools, "pool") : "",
         group.tracks.empty() ? "" : counted(group.tracks.size(), noun)});
}

}  // namespace

template <class T, class... Arguments>
T& TrackList::ensure(const Key& key, const Arguments&... arguments) {
    tracks_.insert(earlier_.extract(key));
    std::unique_ptr<Track>& track = tracks_[key];
    if (!track) track = std::make_unique<T>(context_, arguments...);
    return static_cast<T&>(*track);
}

void TrackList::discover() {
    earlier_ = std::exchange(tracks_, {});
    const std::vector<server::TrackGroup> groups =
        server::trackGroups(*context_.workspace.document.capture());
    const bool hasDevices = std::ranges::any_of(
        groups, [](const server::TrackGroup& group) { return group.device != protocol::kHost; });
    discoverTop(hasDevices);
    for (const server::TrackGroup& group : groups) {
        discoverMemory(group.device, hasDevices);
        discoverSpans(group);
        const auto first = tracks_.lower_bound({group.device});
        if (!hasDevices || first == tracks_.end() || first->first.group != group.device) continue;
        ensure<GroupHeader>({group.device})
            .setWords(placeTitle(group.device),
                      summaryOf(context_.workspace.document.overview(), group));
    }
    discoverCounters(hasDevices);
    earlier_.clear();
}

void TrackList::discoverTop(bool hasDevices) {
    using enum InstantTrack::Kind;
    const server::Capture& capture = *context_.workspace.document.capture();
    const server::Overview& overview = server::overviewOf(capture);
    if (overview.counts.marks > 0) ensure<InstantTrack>({kTopGroup, Section::Marks}, Marks);
    if (overview.counts.steps > 0) ensure<InstantTrack>({kTopGroup, Section::Steps}, Steps);
    if (overview.counts.failures > 0)
        ensure<InstantTrack>({kTopGroup, Section::Failures}, Failures);

    using enum server::JobMemory;
    const Peers& peers = context_.workspace.peers;
    for (std::uint64_t order = 0; const server::JobMemory memory : {Total, Devices, Host}) {
        ++order;
        if (!(peers.several() || peers.facts()) || hasDevices == (memory == Total)) continue;
        if (peers.together())
            ensure<JobSumTrack>({kTopGroup, Section::Job, order, 0}, memory)
                .setMinor(memory == Host);
        // The sum of a job is stacked by process already.
        if (!peers.facts() || peers.hasRanks())
            ensure<JobMembersTrack>({kTopGroup, Section::Job, order, 1}, memory)
                .setMinor(memory == Host || peers.facts());
    }

    if (std::optional<server::ResidentAccount> account = server::residentAccountOf(capture)) {
        const bool hasBlocks = account->hasBlocks;
        auto& resident = ensure<ResidentTrack>({kTopGroup, Section::Resident});
        resident.setMinor(hasDevices);
        resident.setAccount(std::move(*account));
        if (!hasBlocks) return;
    }

    GraphPlan plan;
    if (!hasDevices) plan.gauges = server::gaugesOf(capture, {});
    if (overview.pools.size() == 1 && reserves(overview.pools.front()) && !hasDevices)
        plan.reservingPool = overview.pools.front().definition.id;
    auto& total = ensure<MemoryTrack>({kTopGroup, Section::Total}, plan.scope);
    total.setPlan(plan);
    // Beside a device's own graph, a sum over the host and the devices says little.
    total.setMinor(hasDevices && !overview.pools.empty());
    if (!overview.process.unknown.lifetimes) ensure<LifetimeTrack>({kTopGroup, Section::Lifetimes});
}

// With devices there are many graphs, so each place has its most telling ones expanded: those of
// its caching pools, or else its total. A graph that would only repeat another is left out.
void TrackList::discoverMemory(std::int32_t place, bool hasDevices) {
    const server::Capture& capture = *context_.workspace.document.capture();
    const server::Overview& overview = server::overviewOf(capture);
    const std::vector<const server::PoolInfo*> pools = poolsOn(overview, place);
    const bool host = place == protocol::kHost;
    const auto device = lastSnapshot(overview, place) ? std::optional(place) : std::nullopt;
    const auto caches = [host](const server::PoolInfo* pool) { return !host && pool->reserved; };
    const auto add = [&](std::uint64_t order, GraphPlan plan, bool leads, bool whole) {
        if (hasDevices && whole) plan.gauges = server::gaugesOf(capture, plan.scope);
        if (leads || whole) plan.device = device;
        const bool minor = hasDevices && (!leads || (host && plan.gauges.empty()));
        auto& track = ensure<MemoryTrack>({place, minor ? Section::Parts : Section::Memory, order},
                                          plan.scope);
        track.setMinor(minor);
        track.setPlan(std::move(plan));
    };
    if (hasDevices && (pools.size() > 1 || (pools.empty() && device)))
        add(0, {{server::Scope::Kind::Place, place}}, std::ranges::none_of(pools, caches), true);
    if (!hasDevices && pools.size() == 1) return;
    for (const server::PoolInfo* pool : pools) {
        const server::PoolId id = pool->definition.id;
        const bool alone = pools.size() == 1;
        add(id,
            {{server::Scope::Kind::Pool, static_cast<std::int32_t>(id)}, reserves(*pool) ? id : 0},
            alone || caches(pool), alone);
    }
}

void TrackList::discoverSpans(const server::TrackGroup& group) {
    const server::Capture& capture = *context_.workspace.document.capture();
    const std::vector<server::SpanTrack> sources = server::spanTracks(capture);
    const server::ThreadIndex sought = context_.workspace.lens.filter().thread;
    std::size_t shown = 0;
    for (const std::size_t index : group.tracks) {
        const server::SpanTrack& source = sources[index];
        const bool isThread = source.kind == server::SpanTrack::Kind::Thread;
        const bool leads = isThread && sought != 0 && source.thread == sought;
        if (isThread && !leads && shown >= kMostRowTracks) continue;
        // System ids run in the order in which threads were started. Zones that the app timed
        // have the id 0, which wraps round to the end.
        const std::uint64_t order =
            isThread ? server::describeThread(capture, source.thread).systemId - 1 : source.stream;
        ensure<SpanTrack>({group.device, Section::Rows, leads ? 0 : order, index}, index)
            .setSource(source);
        ++shown;
    }
    if (shown == group.tracks.size()) return;
    ensure<NoteTrack>({group.device, Section::MoreRows})
        .setWords(counted(group.tracks.size() - shown, "more thread"),
                  "To see the zones of one, choose it in the filter's menu.");
}

void TrackList::discoverCounters(bool hasDevices) {
    const std::vector<std::string> names =
        server::counterNames(*context_.workspace.document.capture());
    const QString sought = QString::fromStdString(context_.workspace.lens.filter().text);
    const bool stacksResident = tracks_.contains({kTopGroup, Section::Resident});
    std::size_t all = 0;
    std::size_t shown = 0;
    for (std::size_t index = 0; index < names.size(); ++index) {
        if (server::gaugeOfCounter(names[index])) continue;
        if (stacksResident && names[index] == "Resident files (MiB)") continue;
        ++all;
        if (shown == kMostRowTracks) continue;
        if (names.size() > kMostRowTracks &&
            !displayText(names[index]).contains(sought, Qt::CaseInsensitive))
            continue;
        ensure<CounterTrack>({kCounterGroup, Section::Rows, index}, index).setName(names[index]);
        ++shown;
    }
    if (shown < all) {
        ensure<NoteTrack>({kCounterGroup, Section::MoreRows})
            .setWords(counted(all - shown, "more counter"), "To see one, filter by its name.");
    }
    if (hasDevices && all > 0)
        ensure<GroupHeader>({kCounterGroup}).setWords("Counters", counted(all, "counter"));
}

void TrackList::layOut(int room) {
    if (const auto host = tracks_.find({protocol::kHost}); host != tracks_.end())
        host->second->setMinor(room < kRoomForHost);
    std::vector<Track*> shown;
    std::optional<std::int64_t> hiddenGroup;
    for (const auto& [key, track] : tracks_) {
        if (key.group == hiddenGroup) continue;
        if (track->isGroup() && track->collapsed()) hiddenGroup = key.group;
        shown.push_back(track.get());
        room -= leastHeight(*track);
    }
    const auto stretching = static_cast<int>(
        std::ranges::count_if(shown, [](const Track* track) { return stretches(*track); }));
    const int extra = std::clamp(room / std::max(stretching, 1), 0, kMostStretch);
    placed_.clear();
    for (Track* track : shown)
        placed_.push_back({track, height(), leastHeight(*track) + (stretches(*track) ? extra : 0)});
}

void TrackList::setAllCollapsed(bool collapsed) {
    for (const auto& [key, track] : tracks_) track->setCollapsed(collapsed && !track->isGroup());
}

std::vector<Track*> TrackList::showingPick() const {
    std::vector<Track*> showing;
    for (const auto& [key, track] : tracks_) {
        if (track->showsPick()) showing.push_back(track.get());
    }
    std::ranges::stable_sort(showing, {}, &Track::collapsed);
    return showing;
}

void TrackList::uncover(const Track& track) {
    for (const auto& [key, own] : tracks_) {
        if (own.get() != &track) continue;
        own->setCollapsed(false);
        if (const auto header = tracks_.find({key.group}); header != tracks_.end())
            header->second->setCollapsed(false);
    }
}

std::span<const PlacedTrack> TrackList::between(int top, int bottom) const {
    const auto first = std::ranges::partition_point(
        placed_, [top](const PlacedTrack& at) { return at.top + at.height <= top; });
    return {first, std::partition_point(first, placed_.end(), [bottom](const PlacedTrack& at) {
                return at.top < bottom;
            })};
}

}  // namespace tidemark::viewer
