#include <algorithm>

#include "server/analysis/compare/difference.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/json_sheet.hpp"
#include "server/output/report/resident_report.hpp"

namespace tidemark::server {
namespace {

using protocol::Totals;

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

class JsonReport {
public:
    JsonReport(JsonWriter& json, const Capture& capture, const ReportOptions& options)
        : options_(options),
          overview_(overviewOf(capture)),
          json_(json),
          sheet_(json_, capture, options.top),
          answers_(capture, options, true, {sheet_.groupLimit}) {}

    void write() {
        sheet_.recording();
        writeMemory();
        if (const auto& question = options_.question)
            json_.key("selection").object([&] {
                // Only the groups that have stacks are cut short.
                const GroupLimit limit =
                    isByStack(question->grouping) ? GroupLimit{sheet_.groupLimit} : GroupLimit{};
                sheet_.selection(*question, answers_.selection(*question, limit));
            });
        sheet_.devices(answers_.devices());
        sheet_.failures();
        sheet_.zones(answers_.zones());
        sheet_.kernels(answers_.kernels());
        sheet_.findings(answers_.findings());
        json_.key("anomalies").object([&] { writeAnomalyCounts(); });
        json_.key("anomaly_groups").objects(anomalyGroups(sheet_.capture), [&](const auto& group) {
            writeAnomalyGroup(group);
        });
    }

private:
    void writeMemory() {
        json_.key("total").object([&] { sheet_.totals(overview_.total, {}); });
        writeResidentValue(json_.key("resident"), sheet_.capture);
        json_.key("places").objects(overview_.places, [&](const Totals& place) {
            const Scope scope{Scope::Kind::Place, place.key};
            sheet_.device(place.key);
            sheet_.totals(place, scope);
            writePeak(scope);
        });
        json_.key("pools").objects(overview_.pools, [&](const auto& pool) { writePool(pool); });
        sheet_.leaks(answers_.leaks());
        if (const std::optional<Leaks> earlier = answers_.requestedScan())
            json_.key("requested_scan").object([&] { sheet_.leaks(*earlier); });
        sheet_.holderTree(holderScanOf(sheet_.capture));
        writePeak({});
        sheet_.holders("busiest_sites", answers_.busiestSites());
    }

    void writePeak(const Scope& scope) {
        const PeakAnswer peak = answers_.peak(scope);
        sheet_.holders("peak_holders", peak.stacks);
        sheet_.holders("peak_owners", peak.owners, Grouping::Owner);
    }

    void writePool(const PoolInfo& pool) {
        const protocol::PoolDef& definition = pool.definition;
        const Scope scope{Scope::Kind::Pool, static_cast<std::int32_t>(definition.id)};
        const auto parent = std::ranges::find_if(overview_.pools, [&](const PoolInfo& other) {
            return other.definition.id == definition.parent;
        });
        json_.field("name", definition.name);
        json_.field("kind", protocol::nameOf(definition.kind));
        sheet_.device(definition.device);
        json_.fieldOrNull("parent",
                          parent == overview_.pools.end() ? nullptr : &parent->definition.name);
        sheet_.totals(pool.totals, scope);
        json_.fieldOrNull("reserved_bytes", pool.reserved ? &pool.reserved->bytes : nullptr);
        json_.fieldOrNull("peak_reserved_bytes",
                          pool.reserved ? &pool.reserved->peakBytes : nullptr);
        writePeak(scope);
    }

    void writeAnomalyCounts() {
        for (std::size_t kind = 0; kind < kAnomalyNames.size(); ++kind) {
            json_.field(kAnomalyNames[kind].counter, overview_.anomalyCounts[kind]);
        }
        json_.field("lost_events", overview_.counts.lostEvents);
    }

    void writeAnomalyGroup(const AnomalyGroup& group) {
        json_.field("kind", kAnomalyNames.at(static_cast<std::size_t>(group.kind)).kind);
        json_.field("count", group.count);
        json_.field("pool", group.poolName);
        json_.field("first_time_ns", group.firstTime);
        json_.field("first_address", group.firstAddress);
        sheet_.stack("stack", group.stack);
        sheet_.stack("earlier_stack", group.earlierStack);
    }

    const ReportOptions& options_;
    const Overview& overview_;
    JsonWriter& json_;
    JsonSheet sheet_;
    Answers answers_;
};

}  // namespace

void writeJsonReport(std::ostream& out, const Capture& capture, const ReportOptions& options,
                     const MoreFields& more) {
    JsonWriter json(out);
    json.object([&] {
        writeReportFields(json, capture, options);
        if (more) more(json);
    });
}

void writeReportFields(JsonWriter& json, const Capture& capture, const ReportOptions& options) {
    JsonReport(json, capture, options).write();
}

}  // namespace tidemark::server
