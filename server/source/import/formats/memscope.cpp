// An msmemscope dump may hold several processes. Each has a pool for each allocator and device,
// and the caching allocators lie inside the driver's, HAL.
#include <algorithm>
#include <utility>

#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/memscope_reserve.hpp"
#include "server/source/import/formats/memscope_rows.hpp"

namespace tidemark::server::importing {
namespace {

class DumpReplay {
public:
    using Kind = MemscopeRow::Kind;

    DumpReplay(MemscopeDump dump, CaptureBuilder& builder)
        : dump_(std::move(dump)), builder_(builder) {}

    void run() {
        if (dump_.rows.empty()) return;
        const Time origin = builder_.process().startUnixNs = dump_.rows.front().time;
        if (dump_.processes.size() == 1) builder_.process().pid = *dump_.processes.begin();
        if (dump_.processes.size() > 1) {
            builder_.notice(fmt::format("The dump holds {} processes, and the totals add them up.",
                                        dump_.processes.size()));
        }
        for (const MemscopeRow& row : dump_.rows) {
            if (row.kind == Kind::StartTrace) lastStarts_[row.process] = row.time;
            if (row.kind == Kind::Free && row.shadow) shadowed_[keyOf(row)] = {};
        }
        for (const MemscopeRow& row : dump_.rows) {
            builder_.advanceTo(row.time - origin);
            replay(row);
        }
        for (const auto& [key, work] : kernels_) addUnfinished(work);
    }

private:
    using KernelKey = std::tuple<std::uint32_t, std::int32_t, std::uint64_t, std::uint64_t>;

    using BlockKey = std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>;

    struct PlacedBlock {
        PoolId pool = 0;
        BlockId id = 0;
    };

    static BlockKey keyOf(const MemscopeRow& row) {
        return {row.process, row.allocation, row.address};
    }

    void replay(const MemscopeRow& row) {
        switch (row.kind) {
            case Kind::Allocate: return allocate(row);
            case Kind::Free: return row.shadow ? releaseShadow(row) : release(row);
            case Kind::Access:
                return builder_.access({.time = builder_.now(),
                                        .thread = row.thread,
                                        .pool = poolOf(row),
                                        .address = row.address,
                                        .kind = row.access},
                                       true);
            case Kind::OperatorBegin:
            case Kind::RangeBegin:
            case Kind::StepRangeBegin:
                openZones_[row.thread].push_back(row.kind);
                ++openOfSort_[{row.thread, row.kind == Kind::OperatorBegin}];
                return builder_.beginZone(row.thread, row.name);
            case Kind::OperatorEnd:
            case Kind::RangeEnd: return endZone(row);
            case Kind::Step: return endStep(row);
            case Kind::StartTrace:
                // The allocators' figures went on changing while tracing was off.
                for (auto& [pool, allocators] : reserves_)
                    if (processOf_[pool] == row.process) allocators.forget();
                [[fallthrough]];
            case Kind::Mark:
                return builder_.timeline().marks.push_back({builder_.now(), row.thread, row.name});
            case Kind::KernelLaunch:
            case Kind::KernelBegin:
            case Kind::KernelEnd: return followKernel(row);
            case Kind::Snapshot: return builder_.snapshot(dump_.snapshots[row.address]);
            case Kind::OutOfMemory:
                return builder_.failAllocation({.thread = row.thread,
                                                .pool = poolOf(row),
                                                .stack = row.stack,
                                                .bytes = row.size});
        }
    }

    std::string poolName(std::string_view allocator, std::int32_t device,
                         std::uint32_t process) const {
        std::string name(allocator);
        if (device != protocol::kHost) name += fmt::format(":{}", device);
        if (device == protocol::kHost && !allocator.starts_with("HOST")) name += ":host";
        if (dump_.processes.size() > 1) name += fmt::format(" (process {})", process);
        return name;
    }

    PoolId declare(std::string_view allocator, std::int32_t device, std::uint32_t process) {
        using protocol::PoolKind;
        const bool nests = allocator != "HAL" && allocator != "HOST";
        if (nests) declare("HAL", device, process);
        const PoolKind kind = device != protocol::kHost ? PoolKind::Device
                              : allocator == "HOST"     ? PoolKind::Host
                                                        : PoolKind::Pinned;
        return builder_.declarePool(poolName(allocator, device, process), kind, device,
                                    nests ? poolName("HAL", device, process) : "");
    }

    // A row with no device belongs to the pool that has its block.
    PoolId poolOf(const MemscopeRow& row) {
        const std::string& allocator = dump_.allocators[row.allocator];
        std::map<std::int32_t, PoolId>& byDevice = pools_[{row.process, row.allocator}];
        if (!row.device && row.kind != Kind::Allocate && !byDevice.empty()) {
            for (const auto& [device, pool] : byDevice)
                if (builder_.blockAt(pool, row.address) != 0) return pool;
            return byDevice.rbegin()->second;
        }
        const bool onHost = allocator.starts_with("HOST");
        if (!row.device && !onHost)
            builder_.count("Rows with no device, which were put on device 0");
        const std::int32_t device = onHost ? protocol::kHost : row.device.value_or(0);
        PoolId& pool = byDevice[device];
        if (pool == 0) {
            pool = declare(allocator, device, row.process);
            processOf_[pool] = row.process;
        }
        return pool;
    }

    void allocate(const MemscopeRow& row) {
        const PoolId pool = poolOf(row);
        noteReserved(row, pool);
        if (row.shadow)
            builder_.count("Blocks from while tracing was off, which count as no allocations");
        if (const auto earlier = hasShadowFree_.extract({pool, row.address});
            earlier && builder_.isStillLive(pool, row.address, earlier.mapped())) {
            builder_.count(
                "Blocks whose free was not seen, which end when their address is reused");
            builder_.release(row.thread, pool, row.address);
        }
        const BlockId block = builder_.allocate(row.thread,
                                                {.pool = pool,
                                                 .stack = row.stack,
                                                 .label = row.name,
                                                 .owner = row.owner,
                                                 .counting = {.earlier = row.shadow}},
                                                row.address, row.size);
        const auto shadowed = shadowed_.find(keyOf(row));
        if (shadowed == shadowed_.end()) return;
        shadowed->second = {pool, block};
        hasShadowFree_[{pool, row.address}] = block;
    }

    // msmemscope writes such a row for each block that is left at exit. It also writes one for a
    // block that was freed while tracing was off, just before tracing starts again. If it never
    // starts again, the two cannot be told apart.
    void releaseShadow(const MemscopeRow& row) {
        const auto [pool, block] = shadowed_.at(keyOf(row));
        if (block == 0 || !builder_.isStillLive(pool, row.address, block)) return;
        const auto start = lastStarts_.find(row.process);
        if (start == lastStarts_.end() || start->second < row.time) {
            return builder_.count(
                "Blocks that were live when tracing ended, and count as never freed although "
                "msmemscope gave them a shadow free");
        }
        builder_.count("Blocks that were freed while tracing was off, at a time that is not known");
        builder_.release(row.thread, pool, row.address);
    }

    // The driver's frees may name the thread's current device, and not the block's.
    void release(MemscopeRow row) {
        PoolId pool = poolOf(row);
        if (builder_.blockAt(pool, row.address) == 0) {
            row.device.reset();
            if (const PoolId other = poolOf(row); builder_.blockAt(other, row.address) != 0)
                pool = other;
        }
        builder_.release(row.thread, pool, row.address, row.stack);
        noteReserved(row, pool);
    }

    void noteReserved(const MemscopeRow& row, PoolId pool) {
        if (!row.reserved) return;
        if (const std::optional<std::uint64_t> bytes = reserves_[pool].follow(row))
            builder_.reserve(pool, *bytes);
    }

    // An end has no name. It closes the innermost zone of its sort, and any inside that.
    void endZone(const MemscopeRow& row) {
        const bool endsOperator = row.kind == Kind::OperatorEnd;
        if (openOfSort_[{row.thread, endsOperator}] == 0) {
            return builder_.timeline().anomalies.push_back(
                {.kind = protocol::AnomalyKind::UnmatchedScopeEnd,
                 .time = builder_.now(),
                 .count = 1});
        }
        for (std::vector<Kind>& open = openZones_[row.thread];;) {
            const Kind kind = open.back();
            open.pop_back();
            --openOfSort_[{row.thread, kind == Kind::OperatorBegin}];
            builder_.endZone(row.thread);
            if (kind == Kind::StepRangeBegin) endStep(row);
            if ((kind == Kind::OperatorBegin) == endsOperator) return;
            builder_.count("Zones that were ended with the one around them");
        }
    }

    // Processes take their steps together, so one of them speaks for all.
    void endStep(const MemscopeRow& row) {
        if (!steppingProcess_) steppingProcess_ = row.process;
        if (row.process != *steppingProcess_)
            return builder_.count("Skipped steps of other processes");
        builder_.timeline().steps.push_back({builder_.now(), row.thread, ++steps_});
    }

    void followKernel(const MemscopeRow& row) {
        const std::int32_t device = std::max(row.device.value_or(0), 0);
        const auto [entry, isNew] =
            kernels_.try_emplace({row.process, device, row.address, row.size});
        protocol::GpuWork& work = entry->second;
        if (!isNew && row.kind == Kind::KernelLaunch) addUnfinished(work);
        if (isNew || row.kind == Kind::KernelLaunch)
            work = {
                .device = device, .stream = row.address, .name = row.name, .start = builder_.now()};
        if (row.kind == Kind::KernelLaunch) {
            work.correlation = ++launches_;
            work.launch = {builder_.now(), row.thread, row.stack,
                           builder_.innermostZone(row.thread)};
        } else if (row.kind == Kind::KernelBegin) {
            work.start = builder_.now();
        } else {
            work.duration = builder_.now() - work.start;
            builder_.gpu().work.push_back(work);
            kernels_.erase(entry);
        }
    }

    void addUnfinished(const protocol::GpuWork& work) {
        builder_.count("Kernels whose run was not recorded, and that are shown with no duration");
        builder_.gpu().work.push_back(work);
    }

    MemscopeDump dump_;
    CaptureBuilder& builder_;
    // By process and allocator, then by device.
    std::map<std::pair<std::uint32_t, std::uint16_t>, std::map<std::int32_t, PoolId>> pools_;
    std::map<PoolId, std::uint32_t> processOf_;
    std::map<PoolId, MemscopeReserve> reserves_;
    std::map<std::uint32_t, Time> lastStarts_;  // of tracing, by process
    std::map<BlockKey, PlacedBlock> shadowed_;  // the blocks that have a shadow free
    std::map<std::pair<PoolId, std::uint64_t>, BlockId> hasShadowFree_;  // the same, by address
    std::map<Id, std::vector<Kind>> openZones_;
    std::map<std::pair<Id, bool>, std::size_t> openOfSort_;  // by thread, and whether operators
    std::map<KernelKey, protocol::GpuWork> kernels_;         // by process, device, stream and task
    std::optional<std::uint32_t> steppingProcess_;
    std::uint64_t steps_ = 0;
    std::uint64_t launches_ = 0;
};

}  // namespace

Ending readMemscope(Input& input, Table& table, CaptureBuilder& builder) {
    DumpReplay(loadMemscopeDump(input, table, builder), builder).run();
    return {};
}

}  // namespace tidemark::server::importing
