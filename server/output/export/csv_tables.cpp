#include <fmt/format.h>

#include "client/text/csv.hpp"
#include "server/output/export/rows.hpp"
#include "server/output/export/stack_texts.hpp"
#include "server/output/export/walk.hpp"

namespace tidemark::server {
namespace {

class TimelineCsvWriter final : public WalkVisitor {
public:
    explicit TimelineCsvWriter(ExportJob& job)
        : catalog_(job.capture.catalog), output_(job.outputs[0]), pool_(job.pool) {}

    void block(const WalkedBlock& block) override {
        const auto& [event, site, freeLabel, inGap] = block;
        // A block that moves into or out of another pool's counts on only one side of its cut.
        const bool counts = pool_ != 0 ? site.pool == pool_ : site.container == 0;
        const std::uint64_t size = counts ? event.size : 0;
        const TextIndex label = freeLabel != 0 ? freeLabel : site.label;
        const std::string& source =
            label != 0 ? catalog_.texts[label] : catalog_.pools[site.pool].name;
        std::string& out = output_.buffer();
        if (event.kind == BlockEvent::Kind::Cut) {
            cutSize_ = size;
            cutSource_ = source;
        } else if (event.kind != BlockEvent::Kind::Continue) {
            if (counts) csv::appendTimelineRow(out, event.time, !event.adds(), size, source);
        } else if (cutSize_ > size) {
            csv::appendTimelineRow(out, event.time, true, cutSize_ - size, cutSource_);
        } else if (cutSize_ < size) {
            csv::appendTimelineRow(out, event.time, false, size - cutSize_, source);
        }
        output_.flushIfFull();
    }

private:
    const Catalog& catalog_;
    Output& output_;
    PoolId pool_;
    std::uint64_t cutSize_ = 0;
    std::string_view cutSource_;
};

class EventsCsvWriter {
public:
    explicit EventsCsvWriter(ExportJob& job) : job_(job) {
        for (const ColumnInfo& column : kEventColumns) line_.append(column.name) += ',';
        finishLine(protocol::kHost);
    }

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
        for (std::size_t index = 0; index < job_.outputs.size(); ++index) {
            if (!job_.outputs.takes(index, device)) continue;
            job_.outputs[index].buffer() += line_;
            job_.outputs[index].flushIfFull();
        }
        line_.clear();
    }

    ExportJob& job_;
    std::string line_;
    std::unordered_map<StackIndex, std::string> stackCells_;
    std::size_t cachedBytes_ = 0;
    StackTexts stackTexts_{job_.capture};
};

}  // namespace

void writeTimelineCsv(ExportJob& job) {
    job.outputs[0].buffer() += csv::kTimelineHeader;
    TimelineCsvWriter writer(job);
    walk(job, 0, writer);
    if (job.pool == 0 && job.capture.overview.nested().allocations != 0)
        job.warnings.emplace_back(
            "Blocks that lie inside another pool's are left out; export their pool by itself.");
}

void writeZonesCsv(ExportJob& job) {
    std::string& out = job.outputs[0].buffer();
    out += csv::kZonesHeader;
    for (const ZoneSummary& zone : zoneSummaries(job.capture))
        csv::appendZoneRow(out, zone.name, zone.totals);
}

void writeEventsCsv(ExportJob& job) {
    EventsCsvWriter writer(job);
    visitEventRows(job, findFindings(job.capture, {}, job.stop),
                   [&](const EventRow& row) { writer.add(row); });
}

}  // namespace tidemark::server
