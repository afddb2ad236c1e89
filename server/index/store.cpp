// Follows the order of chunks that protocol.hpp lays down, and hands each to its indexer.
#include "server/index/store.hpp"

#include <malloc.h>

#include "protocol/tables.hpp"
#include "server/index/catalog_indexer.hpp"
#include "server/index/chunk_queue.hpp"
#include "server/index/gap_log.hpp"
#include "server/index/memory_indexer.hpp"
#include "server/index/scan_indexer.hpp"
#include "server/index/timeline_indexer.hpp"
#include "server/model/checks.hpp"

namespace tidemark::server {

using protocol::ByteView;
using protocol::ChunkKind;

namespace {

template <class T>
T contentsOf(ByteView chunk) {
    return protocol::decode<T>(protocol::unpack(chunk));
}

}  // namespace

struct Store::Contents {
    Capture capture;
    CatalogIndexer catalog{capture.catalog};
};

class Store::Indexer {
public:
    Indexer(Contents& contents, Capture& capture)
        : capture_(capture), original_(contents.capture.catalog), catalog_(contents.catalog) {
        copyCatalog();
    }

    void append(ByteView chunk, std::uint64_t offset) {
        snapshot_ = nullptr;
        waiting_.push(chunk, offset);
        while (waiting_.isOldestDue()) indexOldest();
    }

    void defineAhead(ByteView chunk, std::uint64_t offset) {
        snapshot_ = nullptr;
        catchUp();
        try {
            define(contentsOf<protocol::Definitions>(chunk), ChunkRef::to(chunk, offset));
        } catch (const protocol::FormatError&) {
            // It becomes a gap when the chunk is appended.
        }
    }

    void noteDamage(std::uint64_t offset, std::uint64_t bytes) {
        snapshot_ = nullptr;
        catchUp();
        gaps_.noteDamage(exactUntil_, offset, std::to_string(bytes) + " bytes cannot be read");
    }

    void catchUp() {
        while (!waiting_.empty()) indexOldest();
    }

    CapturePtr snapshot() {
        if (snapshot_) return snapshot_;
        publish();
        catalog_.stacks().classify();
        copyCatalog();
        return snapshot_ = std::make_shared<const Capture>(capture_);
    }

    // Brings all but the classes of stacks up to date.
    void publish() {
        catchUp();
        copyCatalog();
        capture_.overview.symbolProblems = catalog_.stacks().problems();
        memory_.publish();
        timeline_.publish();
        gaps_.publish();
    }

private:
    void copyCatalog() {
        if (&capture_.catalog != &original_) capture_.catalog = original_;
    }

    void indexOldest() {
        for (const Time step : waiting_.takeNextSteps()) memory_.expectStep(step);
        current_ = waiting_.pop();
        ReadAhead& batches = waiting_.batches();
        const std::size_t pending = batches.pending();
        index(*current_.bytes, current_.offset);
        if (current_.kind == ChunkKind::Memory && batches.pending() == pending) batches.skip();
    }

    void index(ByteView chunk, std::uint64_t offset) {
        const std::optional<protocol::ChunkHeader> header = protocol::parseChunkHeader(chunk);
        try {
            require(header.has_value(), "a chunk has no header");
            if (header->sequence == 0)
                addUnnumbered(header->kind, chunk);
            else if (!foreign_)
                addNumbered(*header, chunk, ChunkRef::to(chunk, offset));
        } catch (const protocol::FormatError& error) {
            gaps_.noteDamage(exactUntil_, offset, error.what());
            if (header && header->sequence != 0) openHole();
        }
    }

    void addUnnumbered(ChunkKind kind, ByteView chunk) {
        if (kind == ChunkKind::Process) return addProcess(contentsOf<protocol::Process>(chunk));
        if (foreign_) return;
        if (kind == ChunkKind::Symbols) catalog_.stacks().add(contentsOf<protocol::Symbols>(chunk));
        if (kind == ChunkKind::Tick) extendTo(checkedTime(contentsOf<protocol::Tick>(chunk).time));
    }

    void addProcess(protocol::Process process) {
        protocol::Process& known = capture_.overview.process;
        foreign_ = hasProcess_ && process.recordingId != known.recordingId;
        require(!foreign_, "the stream of another recording starts here");
        known = std::move(process);
        hasProcess_ = true;
    }

    void addNumbered(const protocol::ChunkHeader& header, ByteView chunk, const ChunkRef& ref) {
        if (header.sequence < next_) return;
        if (header.sequence == next_) {
            loader_.reset();
            addInOrder(header.kind, chunk, ref);
            ++next_;
            return;
        }
        if (loader_ && header.sequence < loaderNext_) return;
        if (header.kind == ChunkKind::CheckpointStart) {
            openHole();
            loader_.emplace(capture_.catalog, contentsOf<protocol::CheckpointStart>(chunk));
            loaderNext_ = header.sequence + 1;
        } else if (loader_ && header.sequence == loaderNext_) {
            ++loaderNext_;
            addToLoader(header.kind, chunk, ref);
        } else {
            openHole();
        }
    }

    void openHole() {
        loader_.reset();
        gaps_.openHole(next_ == 1 ? Gap::Kind::JoinedLate : Gap::Kind::Skipped, exactUntil_);
    }

    void addInOrder(ChunkKind kind, ByteView chunk, const ChunkRef& ref) {
        switch (kind) {
            case ChunkKind::Definitions: define(current_.definitions.get(), ref); break;
            case ChunkKind::Memory:
                capture_.overview.events += memory_.add(waiting_.batches(), ref);
                advanceTo(memory_.end());
                break;
            case ChunkKind::Timeline: addTimeline(current_.timeline.get(), ref); break;
            case ChunkKind::Gpu: timeline_.add(contentsOf<protocol::Gpu>(chunk), ref); break;
            case ChunkKind::CheckpointStart: noted_.emplace(); break;
            case ChunkKind::LiveBlocks:
                if (noted_) noted_->push_back(ref);
                break;
            case ChunkKind::CheckpointEnd:
                if (noted_) memory_.noteCheckpoint(*std::exchange(noted_, std::nullopt));
                break;
            case ChunkKind::HeapScan:
                scans_.add(contentsOf<protocol::HeapScan>(chunk), ref.offset);
                break;
            case ChunkKind::Resident: addBreakdown(chunk, ref); break;
            case ChunkKind::End:
                scans_.breakOff();
                capture_.endedAt = checkedTime(contentsOf<protocol::End>(chunk).time);
                advanceTo(capture_.endedAt);
                capture_.overview.ended = true;
                break;
            default: break;
        }
        gaps_.closeUnbroken();
    }

    void define(const protocol::Definitions& more, const ChunkRef& ref) {
        definitions_ += rowsOf(more);
        require(definitions_ <= mostKeptAfter(ref.offset),
                "its definitions are past the limit of 16 million, plus 64 for each byte read");
        catalog_.add(more, capture_.overview.process.stackDepth);
        copyCatalog();
    }

    void addTimeline(const protocol::Timeline& timeline, const ChunkRef& ref) {
        timeline_.add(timeline, ref);
        for (const protocol::Loss& loss : timeline.losses)
            gaps_.noteLoss({loss.time, loss.time}, loss.events);
        advanceTo(timeline.info.end);
    }

    // No event depends on a breakdown, so a bad one is reported as damage but opens no hole.
    void addBreakdown(ByteView chunk, const ChunkRef& ref) {
        try {
            auto breakdown = contentsOf<ResidentBreakdown>(chunk);
            checkResident(breakdown);
            for (protocol::PinningSite& pin : breakdown.pins)
                pin.site = capture_.catalog.siteIds.at(pin.site);
            for (protocol::CopiedSite& copied : breakdown.copies)
                copied.site = capture_.catalog.siteIds.at(copied.site);
            if (breakdown.info.moment == ResidentMoment::Last) timeline_.resumeResident(breakdown);
            BreakdownPtr& kept =
                capture_.breakdowns.at(static_cast<std::size_t>(breakdown.info.moment));
            kept = std::make_shared<const ResidentBreakdown>(std::move(breakdown));
        } catch (const protocol::FormatError& error) {
            gaps_.noteDamage(exactUntil_, ref.offset, error.what());
        }
    }

    void addToLoader(ChunkKind kind, ByteView chunk, const ChunkRef& ref) {
        if (kind == ChunkKind::Restated) define(contentsOf<protocol::Definitions>(chunk), ref);
        if (kind == ChunkKind::LiveBlocks) loader_->addLiveBlocks(protocol::unpack(chunk), ref);
        if (kind == ChunkKind::SiteStates)
            loader_->add(contentsOf<protocol::SiteStates>(chunk), ref);
        if (kind == ChunkKind::CheckpointEnd)
            restore(loader_->finish(contentsOf<protocol::CheckpointEnd>(chunk), ref));
    }

    void restore(Checkpoint checkpoint) {
        checkRecords(checkpoint.end, capture_.catalog);
        checkpoint.resumption.gapBegin = exactUntil_;
        checkpoint.resumption.timelineChunks = capture_.timeline.chunks.size();
        const Time outlinedFrom = memory_.restore(checkpoint);
        const std::uint64_t lostBefore = timeline_.counts().lostEvents;
        timeline_.restore(checkpoint.end, checkpoint.time);
        gaps_.closeAt(checkpoint.time, outlinedFrom);
        if (const std::uint64_t lost = timeline_.counts().lostEvents; lost > lostBefore)
            gaps_.noteLoss({exactUntil_, std::max(exactUntil_, checkpoint.time)},
                           lost - lostBefore);
        advanceTo(checkpoint.time);
        next_ = loaderNext_;
        loader_.reset();
        noted_.reset();
    }

    void advanceTo(Time time) {
        exactUntil_ = std::max(exactUntil_, time);
        extendTo(time);
    }
    void extendTo(Time time) { capture_.overview.end = std::max(capture_.overview.end, time); }

    Capture& capture_;
    const Catalog& original_;
    CatalogIndexer& catalog_;
    MemoryIndexer memory_{capture_};
    TimelineIndexer timeline_{capture_};
    ScanIndexer scans_{capture_};
    GapLog gaps_{capture_};
    CapturePtr snapshot_;  // while it is up to date
    ChunkQueue waiting_;
    ChunkQueue::Chunk current_;

    std::uint64_t definitions_ = 0;
    bool hasProcess_ = false;
    bool foreign_ = false;
    // Stays put in a gap, so that a chunk which is sent again can still close it.
    std::uint64_t next_ = 1;
    Time exactUntil_ = 0;
    std::optional<std::vector<ChunkRef>> noted_;  // the LiveBlocks of a checkpoint that is skipped
    std::optional<CheckpointLoader> loader_;
    std::uint64_t loaderNext_ = 0;
};

Store::Store(std::shared_ptr<const ChunkSource> source, const Store* sibling)
    : contents_(sibling != nullptr ? sibling->contents_ : std::make_shared<Contents>()),
      capture_(sibling != nullptr ? std::make_shared<Capture>()
                                  : std::shared_ptr<Capture>(contents_, &contents_->capture)),
      indexer_(std::make_unique<Indexer>(*contents_, *capture_)) {
    capture_->reader = std::make_shared<ChunkReader>(std::move(source));
}

// A sibling may keep the contents alive, but needs only the catalog.
Store::~Store() {
    indexer_.reset();
    *capture_ = {.catalog = std::move(capture_->catalog)};
}

void Store::append(ByteView chunk, std::uint64_t offset) { indexer_->append(chunk, offset); }

void Store::defineAhead(ByteView chunk, std::uint64_t offset) {
    indexer_->defineAhead(chunk, offset);
}

void Store::noteDamage(std::uint64_t offset, std::uint64_t bytes) {
    indexer_->noteDamage(offset, bytes);
}

void Store::catchUp() { indexer_->catchUp(); }

std::shared_ptr<const Capture> Store::snapshot() { return indexer_->snapshot(); }

std::shared_ptr<const Capture> Store::finish() {
    catchUp();
    contents_->catalog.endDefinitions();
    indexer_->publish();
    indexer_.reset();
    ::malloc_trim(0);
    contents_->catalog.stacks().classify();
    return std::make_shared<const Capture>(*capture_);
}

protocol::Definitions Store::codeInUse() {
    catchUp();
    return contents_->catalog.stacks().codeInUse();
}

std::vector<protocol::ModuleDef> Store::modulesWithProblems() {
    catchUp();
    return contents_->catalog.stacks().modulesWithProblems();
}

std::shared_ptr<const Capture> Store::preview() {
    auto capture = std::make_shared<Capture>(*snapshot());
    if (capture->cutOff() || capture->blindSpots.empty()) return nullptr;
    Gap& first = capture->overview.gaps.front();
    if (first.kind == Gap::Kind::Damaged) return nullptr;
    first = {Gap::Kind::JoinedLate, first.range, "Detail is still loading."};
    capture->overview.loading = true;
    return capture;
}

void Store::startOver() {
    indexer_.reset();
    Capture& capture = *capture_;
    capture = {.catalog = std::move(capture.catalog), .reader = std::move(capture.reader)};
    indexer_ = std::make_unique<Indexer>(*contents_, capture);
}

}  // namespace tidemark::server
