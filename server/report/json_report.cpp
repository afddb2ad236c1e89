#include <algorithm>
#include <cmath>

#include "server/query/overview.hpp"
#include "server/report/answers.hpp"
#include "server/report/json_writer.hpp"
#include "server/report/report.hpp"

namespace tidemark::server {
namespace {

using protocol::Totals;
constexpr auto kOneLine = JsonWriter::Layout::OneLine;

// By protocol::AnomalyKind.
struct AnomalyNames {
    std::string_view kind;
    std::string_view counter;
};
constexpr std::array<AnomalyNames, protocol::kAnomalyKinds> kAnomalyNames{{
    {"unmatched_free", "unmatched_frees"},
    {"doubled_address", "doubled_addresses"},
    {"impossible_size", "impossible_sizes"},
    {"unmatched_scope_end", "unmatched_scope_ends"},
    {"ignored_pool_declaration", "ignored_pool_declarations"},
    {"impossible_time", "impossible_times"},
}};

std::string_view nameOf(Gap::Kind kind) {
    switch (kind) {
        case Gap::Kind::JoinedLate: return "joined_late";
        case Gap::Kind::Skipped: return "skipped";
        case Gap::Kind::Damaged: return "damaged";
        case Gap::Kind::Lost: return "lost";
    }
    return "unknown";
}

Time meanLifetime(const Totals& totals) {
    if (totals.frees == 0) return 0;
    return std::llround(totals.lifetimeSumNs / static_cast<double>(totals.frees));
}

class JsonReport {
public:
    JsonReport(std::ostream& out, const Capture& capture)
        : json_(out), capture_(capture), overview_(overviewOf(capture)) {}

    void write() {
        json_.object([&] {
            writeRecording();
            writeMemory();
            json_.key("zones").objects(
                zoneSummaries(capture_), [&](const auto& zone) { writeZone(zone); }, kOneLine);
            json_.key("findings").array(std::array<int, 0>{}, [](int) {});
            json_.key("anomalies").object([&] { writeAnomalyCounts(); });
            json_.key("anomaly_groups").objects(anomalyGroups(capture_), [&](const auto& group) {
                writeAnomaly(group);
            });
        });
    }

private:
    void writeRecording() {
        json_.field("complete", overview_.complete());
        json_.field("ended", overview_.ended);
        json_.field("duration_ns", overview_.end);
        json_.key("process").object([&] { writeProcess(overview_.process); });
        json_.key("events").object([&] { writeEvents(overview_.counts); });
        json_.key("gaps").objects(overview_.gaps, [&](const Gap& gap) {
            json_.field("kind", nameOf(gap.kind));
            json_.field("start_ns", gap.range.begin);
            json_.field("end_ns", gap.range.end);
            json_.field("description", gap.description);
        });
        json_.key("symbol_problems").array(overview_.symbolProblems, [&](const auto& problem) {
            json_.value(problem);
        });
    }

    void writeProcess(const protocol::Process& process) {
        json_.field("name", process.name);
        json_.field("pid", process.pid);
        json_.field("command", process.commandLine);
        json_.field("host", process.host);
        json_.field("start_unix_ns", process.startUnixNs);
        json_.field("stack_depth", process.stackDepth);
        json_.field("forked_from", process.forkedFrom);
    }

    void writeEvents(const protocol::EventCounts& counts) {
        json_.field("in_detail", overview_.events);
        json_.field("steps", counts.steps);
        json_.field("marks", counts.marks);
        json_.field("accesses", counts.accesses);
        json_.field("kernels", counts.kernels);
        json_.field("copies", counts.copies);
        json_.field("waits", counts.waits);
        json_.field("wait_ns", counts.waitTime);
        json_.field("inherited_frees", counts.inheritedFrees);
    }

    void writeMemory() {
        json_.key("total").object([&] { writeTotals(overview_.total); });
        json_.key("places").objects(overview_.places, [&](const Totals& place) {
            writeDevice(place.key);
            writeTotals(place);
            writeHolders("peak_holders",
                         findPeakHolders(capture_, {Scope::Kind::Place, place.key}));
        });
        json_.key("pools").objects(overview_.pools, [&](const auto& pool) { writePool(pool); });
        writeHolders("leaks", findLive(capture_));
        writeHolders("peak_holders", findPeakHolders(capture_));
        writeHolders("busiest_sites", findBusiestSites(capture_));
    }

    void writeTotals(const Totals& totals) {
        json_.field("allocations", totals.allocations);
        json_.field("frees", totals.frees);
        json_.field("allocated_bytes", totals.allocatedBytes);
        json_.field("freed_bytes", totals.freedBytes);
        json_.field("peak_bytes", totals.peakBytes);
        json_.field("peak_time_ns", totals.peakTime);
        json_.field("live_count", totals.liveCount());
        json_.field("live_bytes", totals.liveBytes());
        json_.field("mean_lifetime_ns", meanLifetime(totals));
    }

    template <class Value>
    void fieldOrNull(std::string_view name, const Value* value) {
        value != nullptr ? json_.field(name, *value) : json_.key(name).null();
    }

    void writeDevice(std::int32_t device) {
        fieldOrNull("device", device == protocol::kHost ? nullptr : &device);
    }

    void writePool(const PoolInfo& pool) {
        const protocol::PoolDef& definition = pool.definition;
        const auto parent = std::ranges::find_if(overview_.pools, [&](const PoolInfo& other) {
            return other.definition.id == definition.parent;
        });
        json_.field("name", definition.name);
        json_.field("kind", protocol::nameOf(definition.kind));
        writeDevice(definition.device);
        fieldOrNull("parent", parent == overview_.pools.end() ? nullptr : &parent->definition.name);
        writeTotals(pool.totals);
        fieldOrNull("reserved_bytes", pool.reserved ? &pool.reserved->bytes : nullptr);
        fieldOrNull("peak_reserved_bytes", pool.reserved ? &pool.reserved->peakBytes : nullptr);
        const Scope scope{Scope::Kind::Pool, static_cast<std::int32_t>(definition.id)};
        writeHolders("peak_holders", findPeakHolders(capture_, scope));
    }

    void writeHolders(const std::string& name, const Holders& holders) {
        json_.key(name).objects(holders.groups, [&](const HolderGroup& group) {
            json_.field("pool", group.poolName);
            json_.field("label", group.label);
            json_.field("count", group.count);
            json_.field("bytes", group.bytes);
            json_.field("unused_rest", group.unusedRest);
            writeStack("stack", group.stack);
        });
        if (!holders.caveat.empty()) json_.field(name + "_caveat", holders.caveat);
    }

    void writeStack(std::string_view name, StackIndex stack) {
        const auto writeFrame = [&](const SourceFrame& frame) {
            json_.field("function", frame.function);
            json_.field("file", frame.file);
            json_.field("line", frame.line);
            json_.field("inlined", frame.inlined);
            json_.field("module", frame.module);
            json_.field("offset", frame.offset);
        };
        json_.key(name).objects(framesOf(capture_, stack), writeFrame, kOneLine);
    }

    void writeZone(const ZoneSummary& zone) {
        json_.field("name", zone.name);
        json_.field("count", zone.totals.count);
        json_.field("total_ns", zone.totals.total);
        json_.field("min_ns", zone.totals.min);
        json_.field("max_ns", zone.totals.max);
        json_.field("allocated_bytes", zone.totals.allocatedBytes);
        json_.field("freed_bytes", zone.totals.freedBytes);
        json_.field("peak_bytes", zone.totals.peakBytes);
    }

    void writeAnomalyCounts() {
        for (std::size_t kind = 0; kind < kAnomalyNames.size(); ++kind) {
            json_.field(kAnomalyNames[kind].counter, overview_.anomalyCounts[kind]);
        }
        json_.field("lost_events", overview_.counts.lostEvents);
    }

    void writeAnomaly(const AnomalyGroup& group) {
        json_.field("kind", kAnomalyNames.at(static_cast<std::size_t>(group.kind)).kind);
        json_.field("count", group.count);
        json_.field("pool", group.poolName);
        json_.field("first_time_ns", group.firstTime);
        json_.field("first_address", group.firstAddress);
        writeStack("stack", group.stack);
        writeStack("earlier_stack", group.earlierStack);
    }

    JsonWriter json_;
    const Capture& capture_;
    const Overview& overview_;
};

}  // namespace

void writeJsonReport(std::ostream& out, const Capture& capture) {
    JsonReport(out, capture).write();
}

}  // namespace tidemark::server
