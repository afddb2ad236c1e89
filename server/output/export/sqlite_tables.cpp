#include <fmt/core.h>
#include <sys/wait.h>

#include "server/output/export/database.hpp"
#include "server/output/export/stack_texts.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/resident.hpp"
#include "server/query/scan.hpp"

namespace tidemark::server {
namespace {

constexpr std::array<ColumnInfo, 6> kStackColumns{{{"id", "INTEGER PRIMARY KEY"},
                                                   {"function", "TEXT"},
                                                   {"file", "TEXT"},
                                                   {"line", "INTEGER"},
                                                   {"text", "TEXT"},
                                                   {"stack_end", "TEXT"}}};
constexpr std::array<ColumnInfo, 8> kFrameColumns{{{"stack", "INTEGER"},
                                                   {"depth", "INTEGER"},
                                                   {"function", "TEXT"},
                                                   {"file", "TEXT"},
                                                   {"line", "INTEGER"},
                                                   {"inlined", "INTEGER"},
                                                   {"module", "TEXT"},
                                                   {"module_offset", "INTEGER"}}};
constexpr std::array<ColumnInfo, 7> kFindingColumns{{{"kind", "TEXT"},
                                                     {"bytes", "INTEGER"},
                                                     {"pool", "TEXT"},
                                                     {"label", "TEXT"},
                                                     {"message", "TEXT"},
                                                     {"advice", "TEXT"},
                                                     {"stack", "INTEGER"}}};
constexpr std::array<ColumnInfo, 6> kResidentPartColumns{{{"moment", "TEXT"},
                                                          {"time_ns", "INTEGER"},
                                                          {"estimated", "INTEGER"},
                                                          {"kind", "TEXT"},
                                                          {"name", "TEXT"},
                                                          {"bytes", "INTEGER"}}};
constexpr std::array<ColumnInfo, 13> kProcessColumns{{{"id", "INTEGER PRIMARY KEY"},
                                                      {"parent", "INTEGER"},
                                                      {"pid", "INTEGER"},
                                                      {"name", "TEXT"},
                                                      {"rank", "INTEGER"},
                                                      {"start_ns", "INTEGER"},
                                                      {"end_ns", "INTEGER"},
                                                      {"ended_with", "TEXT"},
                                                      {"exit_status", "INTEGER"},
                                                      {"signal", "INTEGER"},
                                                      {"allocations", "INTEGER"},
                                                      {"peak_bytes", "INTEGER"},
                                                      {"resident_peak_bytes", "INTEGER"}}};

// The unary plus keeps the planner from scanning all frees for each block.
constexpr const char* kIndexesAndViews = R"(
CREATE INDEX events_by_type ON events(event, time_ns);
CREATE INDEX events_by_block ON events(id) WHERE id IS NOT NULL;
CREATE INDEX events_by_stack ON events(stack) WHERE stack IS NOT NULL;
CREATE INDEX events_by_correlation ON events(correlation) WHERE correlation IS NOT NULL;
CREATE INDEX frames_by_stack ON frames(stack, depth);
CREATE VIEW blocks AS
  SELECT a.id, a.time_ns AS start_ns, f.time_ns AS end_ns, a.address, a.size, a.count, a.pool,
         a.inside, a.device, a.stream, a.thread, a.label, a.owner, a.zone, a.kind, a.finding, a.stack{}
  FROM events a LEFT JOIN events f ON f.id = a.id AND +f.event = 'free'
  WHERE a.event IN ('alloc', 'keep', 'live');
)";

EventCell orNull(const std::string& text) { return text.empty() ? EventCell() : EventCell(text); }
EventCell orNull(std::uint64_t number) { return number == 0 ? EventCell() : EventCell(number); }

EventCell cellIf(bool isKnown, std::int64_t number) {
    return isKnown ? EventCell(number) : EventCell();
}

std::vector<ColumnInfo> residentSampleColumns() {
    std::vector<ColumnInfo> columns{{"time_ns", "INTEGER"}, {"bytes", "INTEGER"}};
    for (const ResidentKindNames& names : kResidentKindNames)
        columns.push_back({names.key, "INTEGER"});
    return columns;
}

// There is a database for each output. They all have the same tables, under the same numbers.
// isOfKind() knows an export by the number of its tables, indexes and views.
class SqliteWriter {
public:
    explicit SqliteWriter(ExportRun& run) : run_(run) {
        for (std::size_t index = 0; index < run.outputs.size(); ++index)
            databases_.emplace_back(run.outputs[index], run.stop).execute("BEGIN");
        events_ = create("events", kEventColumns);
        stacks_ = create("stacks", kStackColumns);
        frames_ = create("frames", kFrameColumns);
        findings_ = create("findings", kFindingColumns);
        residentSamples_ = create("resident_samples", residentSampleColumns());
        residentParts_ = create("resident_parts", kResidentPartColumns);
    }

    void write() {
        if (run_.isJob())
            for (Database& database : databases_) addProcesses(database);
        run_.forEachProcess([this](ProcessExport& process) {
            processNumber_ = process.number();
            addResidentSamples(process);
            addResidentParts(process);
            addEvents(process);
        });
        for (Database& database : databases_) {
            database.execute(fmt::format(kIndexesAndViews, run_.isJob() ? ", a.process" : ""));
            database.execute("COMMIT");
        }
    }

private:
    // In a job, these two end each row with the number of its process.
    Database::Table create(std::string_view name, std::span<const ColumnInfo> own) {
        std::vector<ColumnInfo> columns(own.begin(), own.end());
        if (run_.isJob()) columns.push_back({"process", "INTEGER"});
        Database::Table table = 0;
        for (Database& database : databases_) table = database.create(name, columns);
        return table;
    }

    void insert(Database::Table table, std::span<const EventCell> own,
                std::int32_t device = protocol::kHost) {
        cells_.assign(own.begin(), own.end());
        if (run_.isJob()) cells_.emplace_back(processNumber_);
        for (std::size_t index = 0; index < databases_.size(); ++index)
            if (run_.outputs.takes(index, device)) databases_[index].insert(table, cells_);
    }

    void addProcesses(Database& database) const {
        const Database::Table table = database.create("processes", kProcessColumns);
        const ProcessList& list = run_.list;
        for (std::uint64_t index = 0; index < list.size(); ++index) {
            const protocol::JobProcess& row = list[index].row;
            const bool hasStatus = row.waitStatus != protocol::kUnknownStatus;
            const std::string ending = describeEnding(row);
            database.insert(
                table,
                std::array<EventCell, kProcessColumns.size()>{
                    index + 1, orNull(list[index].parent != index ? list[index].parent + 1 : 0),
                    std::uint64_t{row.pid}, row.name, cellIf(row.rank >= 0, row.rank),
                    list.offsetOf(index), list.offsetOf(index) + row.duration, orNull(ending),
                    cellIf(hasStatus && WIFEXITED(row.waitStatus), WEXITSTATUS(row.waitStatus)),
                    cellIf(hasStatus && WIFSIGNALED(row.waitStatus), WTERMSIG(row.waitStatus)),
                    cellIf(row.hasEvents, row.allocations), cellIf(row.hasEvents, row.peakBytes),
                    orNull(row.residentPeakBytes)});
        }
    }

    void addStack(std::uint64_t number, const std::vector<SourceFrame>& frames,
                  const std::string& text, StackEnd end) {
        const SourceFrame headline =
            frames.empty() ? SourceFrame{"(no stack)"} : frames[headlineFrame(frames)];
        insert(stacks_, std::array<EventCell, kStackColumns.size()>{
                            number, shortFunction(headline), orNull(headline.file),
                            orNull(headline.line), text, stackEndName(end)});
        for (std::uint64_t depth = 0; depth < frames.size(); ++depth) {
            const SourceFrame& frame = frames[depth];
            insert(frames_, std::array<EventCell, kFrameColumns.size()>{
                                number, depth, orNull(frame.function), orNull(frame.file),
                                orNull(frame.line), std::uint64_t{frame.inlined},
                                orNull(frame.module), frame.offset});
        }
    }

    void addResidentSamples(const ProcessExport& process) {
        const auto add = [&](const Event& event) {
            const auto& sample = std::get<ResidentSample>(event);
            std::vector<EventCell> cells{sample.time + process.offset, sample.total()};
            cells.insert(cells.end(), sample.bytes.begin(), sample.bytes.end());
            insert(residentSamples_, cells);
        };
        scanEvents(process.capture, kAllTime, eventKinds<ResidentSample>(), add, run_.stop);
    }

    void addResidentParts(const ProcessExport& process) {
        for (const BreakdownPtr& breakdown : process.capture.breakdowns) {
            if (!breakdown) continue;
            const protocol::ResidentInfo& info = breakdown->info;
            for (const protocol::ResidentPart& part : breakdown->parts)
                insert(residentParts_, std::array<EventCell, kResidentPartColumns.size()>{
                                           keyOf(info.moment), info.time + process.offset,
                                           std::uint64_t{info.isEstimate}, namesOf(part.kind).key,
                                           nameOf(part), part.bytes});
        }
    }

    // With their stacks and findings.
    void addEvents(ProcessExport& process) {
        const Capture& capture = process.capture;
        const Findings findings = findFindings(capture, {}, run_.stop);
        const std::uint64_t stacksBefore = listedStacks_;
        StackTexts texts(capture);
        ListedStacks stacks([&](std::uint64_t number, StackIndex stack) {
            listedStacks_ = stacksBefore + number;
            addStack(listedStacks_, framesOf(capture, stack), texts(stack),
                     stackEndOf(capture, stack));
        });
        const auto idOf = [&](protocol::Id stack) -> std::uint64_t {
            return stack != 0 ? stacksBefore + stacks.numberOf(stack) : 0;
        };
        stacks.addThoseOfSites(capture, run_.stop);
        for (const Finding& finding : findings.list)
            insert(findings_,
                   std::array<EventCell, kFindingColumns.size()>{
                       nameOf(finding.kind), finding.bytes, finding.poolName, orNull(finding.label),
                       finding.message, finding.advice, orNull(idOf(finding.stack))});
        rows_.visit(process, findings, [&](EventRow row) {
            if (auto* stack = std::get_if<std::uint64_t>(&row[Column::Stack]))
                *stack = idOf(*stack);
            insert(events_, row.cells, row.device());
        });
    }

    ExportRun& run_;
    std::deque<Database> databases_;
    Database::Table events_ = 0;
    Database::Table stacks_ = 0;
    Database::Table frames_ = 0;
    Database::Table findings_ = 0;
    Database::Table residentSamples_ = 0;
    Database::Table residentParts_ = 0;
    EventRowSource rows_;
    std::uint64_t listedStacks_ = 0;
    std::uint64_t processNumber_ = 0;
    std::vector<EventCell> cells_;
};

}  // namespace

void writeSqlite(ExportRun& run) { SqliteWriter(run).write(); }

}  // namespace tidemark::server
