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

// The unary plus keeps the planner from scanning all frees for each block.
constexpr const char* kIndexesAndViews = R"(
CREATE INDEX events_by_type ON events(event, time_ns);
CREATE INDEX events_by_block ON events(id) WHERE id IS NOT NULL;
CREATE INDEX events_by_stack ON events(stack) WHERE stack IS NOT NULL;
CREATE INDEX events_by_correlation ON events(correlation) WHERE correlation IS NOT NULL;
CREATE INDEX frames_by_stack ON frames(stack, depth);
CREATE VIEW blocks AS
  SELECT a.id, a.time_ns AS start_ns, f.time_ns AS end_ns, a.address, a.size, a.count, a.pool,
         a.inside, a.device, a.stream, a.thread, a.label, a.owner, a.zone, a.kind, a.finding, a.stack
  FROM events a LEFT JOIN events f ON f.id = a.id AND +f.event = 'free'
  WHERE a.event IN ('alloc', 'keep', 'live');
)";

EventCell orNull(const std::string& text) { return text.empty() ? EventCell() : EventCell(text); }
EventCell orNull(std::uint64_t number) { return number == 0 ? EventCell() : EventCell(number); }

// Each database has the same tables, under the same numbers.
struct SqliteTables {
    Database::Table events = 0;
    Database::Table stacks = 0;
    Database::Table frames = 0;
    Database::Table findings = 0;
};

void addStack(Database& database, const SqliteTables& tables, std::uint64_t number,
              const std::vector<SourceFrame>& frames, const std::string& text, StackEnd end) {
    const SourceFrame headline =
        frames.empty() ? SourceFrame{"(no stack)"} : frames[headlineFrame(frames)];
    database.insert(tables.stacks, std::array<EventCell, kStackColumns.size()>{
                                       number, shortFunction(headline), orNull(headline.file),
                                       orNull(headline.line), text, stackEndName(end)});
    for (std::uint64_t depth = 0; depth < frames.size(); ++depth) {
        const SourceFrame& frame = frames[depth];
        database.insert(
            tables.frames,
            std::array<EventCell, kFrameColumns.size()>{
                number, depth, orNull(frame.function), orNull(frame.file), orNull(frame.line),
                std::uint64_t{frame.inlined}, orNull(frame.module), frame.offset});
    }
}

void addResidentSamples(Database& database, const ExportJob& job) {
    std::vector<ColumnInfo> columns{{"time_ns", "INTEGER"}, {"bytes", "INTEGER"}};
    for (const ResidentKindNames& names : kResidentKindNames)
        columns.push_back({names.key, "INTEGER"});
    const Database::Table table = database.create("resident_samples", columns);
    const auto insert = [&](const Event& event) {
        const auto& sample = std::get<ResidentSample>(event);
        std::vector<EventCell> cells{sample.time, sample.total()};
        cells.insert(cells.end(), sample.bytes.begin(), sample.bytes.end());
        database.insert(table, cells);
    };
    scanEvents(job.capture, kAllTime, eventKinds<ResidentSample>(), insert, job.stop);
}

void addResidentParts(Database& database, const Capture& capture) {
    const Database::Table table = database.create("resident_parts", kResidentPartColumns);
    for (const BreakdownPtr& breakdown : capture.breakdowns) {
        if (!breakdown) continue;
        const protocol::ResidentInfo& info = breakdown->info;
        for (const protocol::ResidentPart& part : breakdown->parts)
            database.insert(table,
                            std::array<EventCell, kResidentPartColumns.size()>{
                                keyOf(info.moment), info.time, std::uint64_t{info.isEstimate},
                                namesOf(part.kind).key, nameOf(part), part.bytes});
    }
}

}  // namespace

void writeSqlite(ExportJob& job) {
    const Findings findings = findFindings(job.capture, {}, job.stop);
    std::deque<Database> databases;
    SqliteTables tables;
    for (std::size_t index = 0; index < job.outputs.size(); ++index) {
        Database& database = databases.emplace_back(job.outputs[index], job.stop);
        database.execute("BEGIN");
        tables = {
            database.create("events", kEventColumns), database.create("stacks", kStackColumns),
            database.create("frames", kFrameColumns), database.create("findings", kFindingColumns)};
        addResidentSamples(database, job);
        addResidentParts(database, job.capture);
    }
    StackTexts texts(job.capture);
    ListedStacks stacks([&](std::uint64_t number, StackIndex stack) {
        for (Database& database : databases)
            addStack(database, tables, number, framesOf(job.capture, stack), texts(stack),
                     stackEndOf(job.capture, stack));
    });
    stacks.addThoseOfSites(job.capture, job.stop);
    for (const Finding& finding : findings.list) {
        const EventCell stack = orNull(stacks.numberOf(finding.stack));
        for (Database& database : databases)
            database.insert(tables.findings,
                            std::array<EventCell, kFindingColumns.size()>{
                                nameOf(finding.kind), finding.bytes, finding.poolName,
                                orNull(finding.label), finding.message, finding.advice, stack});
    }
    visitEventRows(job, findings, [&](EventRow row) {
        if (auto* stack = std::get_if<std::uint64_t>(&row[Column::Stack]))
            *stack = stacks.numberOf(*stack);
        for (std::size_t index = 0; index < databases.size(); ++index)
            if (job.outputs.takes(index, row.device()))
                databases[index].insert(tables.events, row.cells);
    });
    for (Database& database : databases) {
        database.execute(kIndexesAndViews);
        database.execute("COMMIT");
    }
}

}  // namespace tidemark::server
