#include <fmt/format.h>

#include "client/text/csv.hpp"
#include "server/output/export/merged_lines.hpp"
#include "server/output/export/rows.hpp"
#include "server/output/export/stack_texts.hpp"
#include "server/output/export/walk.hpp"

namespace tidemark::server {
namespace {

// A job's tables have three more columns. These put them at the end of a whole line.
std::string headerFor(const ExportRun& run, std::string_view header) {
    if (!run.isJob()) return std::string(header);
    return std::string(header.substr(0, header.size() - 1)) + ",process,pid,process_name\n";
}

class ProcessCells {
public:
    explicit ProcessCells(const ProcessExport& process) {
        if (!process.run.isJob()) return;
        cells_ = fmt::format(",{},{},", process.number(), process.listed.row.pid);
        csv::appendText(cells_, process.listed.row.name);
    }

    void addTo(std::string& line) const { line.insert(line.size() - 1, cells_); }

private:
    std::string cells_;
};

class TimelineCsvWriter final : public WalkVisitor {
public:
    // With no `merged`, the rows go straight to the output.
    TimelineCsvWriter(ProcessExport& process, MergedLines* merged)
        : catalog_(process.capture.catalog),
          output_(process.run.outputs[0]),
          merged_(merged),
          pool_(process.pool),
          offset_(process.offset),
          cells_(process) {}

    void block(const WalkedBlock& block) override {
        const auto& [event, site, freeLabel, inGap] = block;
        // A block that moves into or out of another pool's counts on only one side of its cut.
        const bool counts = pool_ != 0 ? site.pool == pool_ : site.container == 0;
        const std::uint64_t size = counts ? event.size : 0;
        const TextIndex label = freeLabel != 0 ? freeLabel : site.label;
        const std::string& source =
            label != 0 ? catalog_.texts[label] : catalog_.pools[site.pool].name;
        if (event.kind == BlockEvent::Kind::Cut) {
            cutSize_ = size;
            cutSource_ = source;
        } else if (event.kind != BlockEvent::Kind::Continue) {
            if (counts) addRow(event.time, !event.adds(), size, source);
        } else if (cutSize_ > size) {
            addRow(event.time, true, cutSize_ - size, cutSource_);
        } else if (cutSize_ < size) {
            addRow(event.time, false, size - cutSize_, source);
        }
    }

private:
    void addRow(Time time, bool isFree, std::uint64_t size, std::string_view source) {
        line_.clear();
        csv::appendTimelineRow(line_, time + offset_, isFree, size, source);
        cells_.addTo(line_);
        if (merged_ != nullptr) return merged_->add(time + offset_, line_);
        output_.buffer() += line_;
        output_.flushIfFull();
    }

    const Catalog& catalog_;
    Output& output_;
    MergedLines* merged_;
    PoolId pool_;
    Time offset_;
    ProcessCells cells_;
    std::string line_;
    std::uint64_t cutSize_ = 0;
    std::string_view cutSource_;
};

class EventsCsvWriter {
public:
    explicit EventsCsvWriter(ProcessExport& process) : process_(process), cells_(process) {}

    void add(const EventRow& row) {
        for (std::size_t column = 0; column < row.cells.size(); ++column) {
            std::visit([&](auto value) { addCell(static_cast<Column>(column), value); },
                       row.cells[column]);
            line_ += ',';
        }
        finishLine(row.device());
    }

private:
    static constexpr std::size_t kMaxCachedStackBytes = std::size_t{32} << 20;

    void addCell(Column /*column*/, std::monostate /*none*/) {}
    void addCell(Column /*column*/, double value) { line_ += fmt::to_string(value); }
    void addCell(Column /*column*/, std::int64_t value) { line_ += fmt::format_int(value).c_str(); }
    void addCell(Column /*column*/, std::string_view text) { csv::appendText(line_, text); }

    void addCell(Column column, std::uint64_t value) {
        if (column == Column::Stack)
            line_ += stackCell(static_cast<StackIndex>(value));
        else if (column == Column::Address)
            fmt::format_to(std::back_inserter(line_), "{:#x}", value);
        else
            line_ += fmt::format_int(value).c_str();
    }

    const std::string& stackCell(StackIndex stack) {
        if (cachedBytes_ >= kMaxCachedStackBytes) {
            stackCells_.clear();
            cachedBytes_ = 0;
        }
        const auto [cell, isNew] = stackCells_.try_emplace(stack);
        if (isNew) {
            csv::appendText(cell->second, stackTexts_(stack));
            cachedBytes_ += sizeof *cell + cell->second.size();
        }
        return cell->second;
    }

    void finishLine(std::int32_t device) {
        line_.back() = '\n';
        cells_.addTo(line_);
        for (std::size_t index = 0; index < process_.run.outputs.size(); ++index) {
            if (!process_.run.outputs.takes(index, device)) continue;
            process_.run.outputs[index].buffer() += line_;
            process_.run.outputs[index].flushIfFull();
        }
        line_.clear();
    }

    ProcessExport& process_;
    ProcessCells cells_;
    std::string line_;
    std::unordered_map<StackIndex, std::string> stackCells_;
    std::size_t cachedBytes_ = 0;
    StackTexts stackTexts_{process_.capture};
};

}  // namespace

void writeTimelineCsv(ExportRun& run) {
    run.outputs[0].buffer() += headerFor(run, csv::kTimelineHeader);
    const auto merged = run.isJob() ? std::make_unique<MergedLines>() : nullptr;
    run.forEachProcess([&](ProcessExport& process) {
        if (merged) merged->beginSequence();
        TimelineCsvWriter writer(process, merged.get());
        walk(process, 0, writer);
        if (process.pool == 0 && process.capture.overview.nested().allocations != 0)
            process.warn(
                "Blocks that lie inside another pool's are left out; export their pool by itself.");
    });
    if (merged) merged->writeTo(run.outputs[0], run.stop);
}

void writeZonesCsv(ExportRun& run) {
    Output& output = run.outputs[0];
    output.buffer() += headerFor(run, csv::kZonesHeader);
    run.forEachProcess([&](ProcessExport& process) {
        const ProcessCells cells(process);
        for (const ZoneSummary& zone : zoneSummaries(process.capture)) {
            csv::appendZoneRow(output.buffer(), zone.name, zone.totals);
            cells.addTo(output.buffer());
            output.flushIfFull();
        }
    });
}

void writeEventsCsv(ExportRun& run) {
    std::string header;
    for (const ColumnInfo& column : kEventColumns) header.append(column.name) += ',';
    header.back() = '\n';
    for (std::size_t index = 0; index < run.outputs.size(); ++index)
        run.outputs[index].buffer() += headerFor(run, header);
    EventRowSource rows;
    run.forEachProcess([&](ProcessExport& process) {
        EventsCsvWriter writer(process);
        rows.visit(process, findFindings(process.capture, {}, run.stop),
                   [&](const EventRow& row) { writer.add(row); });
    });
}

}  // namespace tidemark::server
