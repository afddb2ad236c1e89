#include "server/output/export/database.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

constexpr std::array<ColumnInfo, 5> kStackColumns{{{"id", "INTEGER PRIMARY KEY"},
                                                   {"function", "TEXT"},
                                                   {"file", "TEXT"},
                                                   {"line", "INTEGER"},
                                                   {"text", "TEXT"}}};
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

void addStacks(Database& database, const ExportJob& job) {
    const Database::Table stacks = database.create("stacks", kStackColumns);
    const Database::Table framesTable = database.create("frames", kFrameColumns);
    for (std::uint64_t stack = 1; stack < indexLimitsOf(job.capture).stacks; ++stack) {
        throwIfStopped(job.stop);
        const std::vector<SourceFrame> frames =
            framesOf(job.capture, static_cast<StackIndex>(stack));
        if (frames.empty()) continue;
        const SourceFrame& headline = frames[headlineFrame(frames)];
        database.insert(stacks, std::array<EventCell, kStackColumns.size()>{
                                    stack, shortFunction(headline), orNull(headline.file),
                                    orNull(headline.line), stackAsText(frames)});
        for (std::uint64_t depth = 0; depth < frames.size(); ++depth) {
            const SourceFrame& frame = frames[depth];
            database.insert(
                framesTable,
                std::array<EventCell, kFrameColumns.size()>{
                    stack, depth, orNull(frame.function), orNull(frame.file), orNull(frame.line),
                    std::uint64_t{frame.inlined}, orNull(frame.module), frame.offset});
        }
    }
}

void addFindings(Database& database, const Findings& findings) {
    const Database::Table table = database.create("findings", kFindingColumns);
    for (const Finding& finding : findings.list)
        database.insert(
            table, std::array<EventCell, kFindingColumns.size()>{
                       nameOf(finding.kind), finding.bytes, finding.poolName, orNull(finding.label),
                       finding.message, finding.advice, orNull(finding.stack)});
}

}  // namespace

void writeSqlite(ExportJob& job) {
    const Findings findings = findFindings(job.capture, {}, job.stop);
    std::deque<Database> databases;
    Database::Table events = 0;
    for (std::size_t index = 0; index < job.outputs.size(); ++index) {
        Database& database = databases.emplace_back(job.outputs[index], job.stop);
        database.execute("BEGIN");
        events = database.create("events", kEventColumns);
        addStacks(database, job);
        addFindings(database, findings);
    }
    visitEventRows(job, findings, [&](const EventRow& row) {
        for (std::size_t index = 0; index < databases.size(); ++index)
            if (job.outputs.takes(index, row.device())) databases[index].insert(events, row.cells);
    });
    for (Database& database : databases) {
        database.execute(kIndexesAndViews);
        database.execute("COMMIT");
    }
}

}  // namespace tidemark::server
