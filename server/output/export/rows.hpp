// Every event as a row of one table, for events-csv and SQLite.
#pragma once

#include <array>
#include <variant>

#include "server/analysis/findings/findings.hpp"
#include "server/output/export/writers.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {

enum class Column {
    Type,
    Start,
    Duration,
    Block,
    Address,
    Size,
    Count,
    Pool,
    Inside,
    PoolLiveBytes,
    PoolReservedBytes,
    Device,
    Stream,
    Thread,
    ThreadName,
    Label,
    Owner,
    Zone,
    Kind,
    Value,
    Correlation,
    FindingKinds,
    Details,
    Stack,  // a StackIndex
};

struct ColumnInfo {
    std::string_view name;
    std::string_view sqlType;
};

inline constexpr std::array<ColumnInfo, static_cast<std::size_t>(Column::Stack) + 1> kEventColumns{{
    {"event", "TEXT"},
    {"time_ns", "INTEGER"},
    {"duration_ns", "INTEGER"},
    {"id", "INTEGER"},
    {"address", "INTEGER"},
    {"size", "INTEGER"},
    {"count", "INTEGER"},
    {"pool", "TEXT"},
    {"inside", "TEXT"},
    {"pool_live_bytes", "INTEGER"},
    {"pool_reserved_bytes", "INTEGER"},
    {"device", "INTEGER"},
    {"stream", "INTEGER"},
    {"thread", "INTEGER"},
    {"thread_name", "TEXT"},
    {"label", "TEXT"},
    {"owner", "TEXT"},
    {"zone", "TEXT"},
    {"kind", "TEXT"},
    {"value", "NUMERIC"},
    {"correlation", "INTEGER"},
    {"finding", "TEXT"},
    {"details", "TEXT"},
    {"stack", "INTEGER"},
}};

// Text is the user's own bytes.
using EventCell =
    std::variant<std::monostate, std::int64_t, std::uint64_t, double, std::string_view>;

struct EventRow {
    std::array<EventCell, kEventColumns.size()> cells;

    EventCell& operator[](Column column) { return cells[static_cast<std::size_t>(column)]; }
    std::int32_t device() const {
        const auto* device =
            std::get_if<std::int64_t>(&cells[static_cast<std::size_t>(Column::Device)]);
        return device != nullptr ? static_cast<std::int32_t>(*device) : protocol::kHost;
    }
};

// Gives the rows of one process after another, on the export's clock. The ids of each process's
// blocks go on from those of the last.
class EventRowSource {
public:
    void visit(ProcessExport& process, const Findings& findings,
               const std::function<void(const EventRow&)>& take);

private:
    std::uint64_t highestId_ = 0;
};

}  // namespace tidemark::server
