#include "server/output/export/jsonl_lines.hpp"
#include "server/query/columns.hpp"

namespace tidemark::server {
namespace {

void addSite(Fields& out, const Site& site) {
    out.pool(site.pool);
    out.stack("stack", site.stack);
    out.knownText("label", site.label);
    out.knownText("owner", site.owner);
    out.knownText("zone", site.zone);
    out.knownText("kind", site.kind);
    if (site.stream != 0) out.number("stream", site.stream);
    if (site.weight != 1) out.number("weight", site.weight);
    if (site.continues != 0) out.json().field("continues", true);
    if (site.earlier != 0) out.json().field("earlier", true);
    if (site.container != 0) out.number("container", site.container);
}

void addPlaceInJob(Fields& out, const ProcessExport& process) {
    const ListedProcess& listed = process.listed;
    out.json().key("job").object([&] {
        out.number("process", process.number());
        if (listed.parent != process.index) out.number("parent", listed.parent + 1);
        out.text("name", listed.row.name);
        out.signedNumber("offset_ns", process.offset);
        out.text("ended_with", describeEnding(listed.row));
    });
}

class JsonlWriter final : public WalkVisitor {
public:
    explicit JsonlWriter(ProcessExport& process)
        : process_(process),
          capture_(process.capture),
          lines_(process.capture, process.run.outputs[0]) {}

    void write() {
        writeProcess();
        writeStacksAndSites();
        // A checkpoint sums up the records that came before it, which their times do not tell: GPU
        // work arrives late. Around gaps they are therefore written as they came.
        byChunks_ = !capture_.blindSpots.empty();
        walk(process_, byChunks_ ? eventKinds<protocol::Access, UnendedZone>() : kAllEvents, *this);
        writeChunksBefore(capture_.timeline.chunks.size());
        for (const ScanPtr& scan : capture_.scans) writeScanLines(lines_, *scan);
        for (const BreakdownPtr& breakdown : capture_.breakdowns)
            if (breakdown) lines_.writeRecord("resident_breakdown", *breakdown);
        writeEnd();
    }

    void block(const WalkedBlock& block) override {
        if (block.inGap) return;
        const BlockEvent& event = block.event;
        lines_.write(typeOf(event), [&](Fields& out) {
            JsonWriter& json = out.json();
            json.field("time", event.time);
            json.field("id", event.block);
            json.literal(poolFields_[block.site.pool]);
            json.key("address").hex(event.address);
            json.field("size", event.size);
            if (event.adds()) json.field("site", event.site);
            out.knownText("label", event.adds() ? block.site.label : block.freeLabel);
            out.thread(event.thread);
        });
    }

    void event(const Event& event) override { lines_.writeRecord(typeOf(event), event); }

    void gap(const WalkedGap& gap) override {
        if (gap.checkpoint != nullptr)
            writeChunksBefore(gap.checkpoint->resumption->timelineChunks);
        else if (gap.eventsMissing)
            writeChunksBefore(capture_.timeline.chunks.size());
        // No line that counts may follow a gap which nothing closes.
        if (gap.eventsMissing && gap.checkpoint == nullptr) {
            lastGap_ = gap;
            return;
        }
        lines_.writeRecord("gap", gap);
        if (gap.checkpoint != nullptr)
            restated_ = writeCheckpointLines(lines_, capture_, *gap.checkpoint);
    }

private:
    void writeProcess() {
        const Catalog& catalog = capture_.catalog;
        lines_.write("process", [&](Fields& out) {
            describe(out, capture_.overview.process);
            if (process_.run.isJob()) addPlaceInJob(out, process_);
        });
        poolFields_.resize(catalog.pools.size());
        for (const protocol::PoolDef& pool : definedPools(capture_)) {
            lines_.writeRecord("pool", pool);
            Fields(capture_, poolFields_[pool.id]).pool(pool.id);
        }
        for (ThreadIndex thread = 1; thread < catalog.threads.size(); ++thread)
            lines_.write("thread", [&](Fields& out) {
                out.number("id", thread);
                out.number("system_id", catalog.threads[thread].systemId);
                out.text("name", catalog.threads[thread].name);
            });
        for (ModuleIndex module = 0; module < catalog.modulePaths.size(); ++module)
            if (!catalog.modulePaths[module].empty())
                lines_.write("module", [&](Fields& out) {
                    out.text("path", catalog.modulePaths[module]);
                    out.text("build_id", catalog.moduleBuildIds[module]);
                });
        for (const std::string& problem : capture_.overview.symbolProblems)
            lines_.write("symbol_problem", [&](Fields& out) { out.text("text", problem); });
    }

    void writeStacksAndSites() {
        const Catalog& catalog = capture_.catalog;
        lines_.writeStacksOfSites(process_.run.stop);
        for (SiteIndex site = 1; site < catalog.sites.size(); ++site)
            lines_.write("site", [&](Fields& out) {
                out.number("id", site);
                addSite(out, catalog.sites[site]);
            });
    }

    void writeChunksBefore(std::size_t last) {
        for (; byChunks_ && nextChunk_ < last; ++nextChunk_) {
            throwIfStopped(process_.run.stop);
            Records records = capture_.records(nextChunk_);
            records.timeline.accesses.clear();
            records.timeline.freeLabels.clear();
            records.forEachList([this](const auto& list) {
                for (const auto& record : list) event(record);
            });
        }
    }

    void writeEnd() {
        const Overview& overview = capture_.overview;
        protocol::EventCounts rest = overview.counts;
        rest.inheritedFrees -= restated_.inheritedFrees;
        rest.pausedAllocations -= restated_.pausedAllocations;
        rest.pausedFrees -= restated_.pausedFrees;
        rest.droppedGpuRecords -= restated_.droppedGpuRecords;
        if (hasUncounted(rest))
            lines_.write("uncounted", [&](Fields& out) { describeUncounted(out, rest); });
        if (lastGap_) lines_.writeRecord("gap", *lastGap_);
        lines_.write(overview.ended ? "end" : "cut", [&](Fields& out) {
            out.signedNumber("time", overview.ended ? capture_.endedAt : overview.end);
        });
    }

    ProcessExport& process_;
    const Capture& capture_;
    JsonLines lines_;
    std::vector<std::string> poolFields_;  // by id
    bool byChunks_ = false;
    std::size_t nextChunk_ = 0;
    protocol::EventCounts restated_;
    std::optional<WalkedGap> lastGap_;
};

}  // namespace

// Each process keeps its own clock and ids, so that its lines alone are a whole capture.
void writeJsonl(ExportRun& run) {
    run.forEachProcess([](ProcessExport& process) { JsonlWriter(process).write(); });
}

}  // namespace tidemark::server
