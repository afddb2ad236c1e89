#include "server/source/import/formats/record_reader.hpp"

#include "server/source/import/formats/one_process.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::uint64_t kUnknownKeepBytes = 1;

}  // namespace

void RecordReader::read(const Value& record) {
    const std::string type = lowerCase(trimmed(record["type"].required().text()));
    if (type == "process" && std::exchange(hasProcess_, true) && hasEnding_) failAtSecondProcess();
    if (names_.define(type, record) || (gap_ && readCheckpointPart(type, record))) return;
    closeGap();
    if (readScanPart(type, record)) return;
    if (readBlockEvent(type, record) || readSpan(type, record) || readInstant(type, record)) return;
    if (type == "gap") return readGap(record);
    if (type == "resident_breakdown")
        return builder_.addBreakdown(fields_.residentBreakdown(record));
    if (type != "end" && type != "cut") fail("{} is no type of record here", excerpt(type));
    hasEnding_ = true;
    ending_ = {type == "end"};
    if (record["time"]) ending_.time = fields_.time(record);
}

Ending RecordReader::finish() {
    names_.declareWaitingPools();
    closeGap();
    return ending_;
}

bool RecordReader::readBlockEvent(std::string_view type, const Value& record) {
    if (type != "alloc" && type != "free" && type != "keep" && type != "live" && type != "access")
        return false;
    const Time time = fields_.time(record);
    if (type == "access") {
        access(record);
        return true;
    }
    builder_.advanceTo(time);
    if (type == "free")
        release(record);
    else
        allocate(record, type);
    return true;
}

void RecordReader::allocate(const Value& record, std::string_view type) {
    const bool continues = type == "keep";
    const std::uint64_t size = record["size"].count();
    const Id thread = names_.threadOrMain(record["thread"]);
    const Value id = record["id"];
    if (liveBlock(id) != nullptr) fail("a live block already has the id {}", id.count());
    Block block{.address = record["address"] ? record["address"].count() : addresses_.take()};
    if (record["site"]) {
        const RecordNames::Site& site = names_.site(record["site"]);
        if (site.continues != continues)
            fail("'keep' goes with a site that continues, and only it");
        block.pool = site.pool;
        block.id = builder_.allocateAtSite(thread, site.id, block.address, size);
    } else {
        protocol::SiteDef site = names_.siteFields(record);
        site.counting.continues = continues;
        site.counting.earlier = site.counting.earlier || type == "live";
        block.pool = site.pool;
        block.id = builder_.allocate(thread, site, block.address, size);
    }
    if (id) blocks_[id.count()] = block;
    keepsIds_ = keepsIds_ && id.countOr(block.id) == block.id;
}

// It may have been freed by its address, or with its container.
const RecordReader::Block* RecordReader::liveBlock(const Value& id) const {
    const auto found = id ? blocks_.find(id.count()) : blocks_.end();
    if (found == blocks_.end()) return nullptr;
    const Block& block = found->second;
    return builder_.isStillLive(block.pool, block.address, block.id) ? &block : nullptr;
}

void RecordReader::release(const Value& record) {
    const Id thread = names_.threadOrMain(record["thread"]);
    const Id label = names_.text(record["label"]);
    const Value id = record["id"];
    if (const Block* const block = liveBlock(id)) {
        builder_.release(thread, block->pool, block->address, 0, label);
        addresses_.giveBack(block->address);
        blocks_.erase(id.count());
    } else if (record["address"]) {
        builder_.release(thread, names_.pool(record["pool"]), record["address"].count(),
                         names_.stack(record["stack"]), label);
    } else if (id) {
        builder_.timeline().anomalies.push_back(
            {.time = builder_.now(), .pool = names_.pool(record["pool"]), .count = 1});
    } else {
        fail("a free needs an 'id' or an 'address'");
    }
}

void RecordReader::access(const Value& record) {
    const Block* const block = liveBlock(record["id"]);
    const auto kind = ifReadable(builder_, [&] {
        return choiceOf(record["kind"], {"use", "read", "write", "possible"});
    });
    builder_.access({.time = fields_.time(record),
                     .thread = names_.thread(record["thread"]),
                     .pool = block != nullptr ? block->pool : names_.pool(record["pool"]),
                     .address = record["address"].countOr(block != nullptr ? block->address : 0),
                     .block = block != nullptr ? builder_.blockAt(block->pool, block->address) : 0,
                     .kind = static_cast<protocol::AccessKind>(kind.value_or(0)),
                     .correlation = names_.detail(record["correlation"]).handle()},
                    !record["id"]);
}

bool RecordReader::readSpan(std::string_view type, const Value& record) {
    using protocol::GpuWorkKind;
    if (type == "zone" && record["open"].flag()) {
        builder_.addOpenZone(fields_.zone(record));
    } else if (type == "zone") {
        builder_.timeline().zones.push_back(fields_.zone(record));
    } else if (type == "kernel") {
        builder_.gpu().work.push_back(fields_.gpuWork(GpuWorkKind::Kernel, record));
    } else if (type == "copy") {
        builder_.gpu().work.push_back(fields_.gpuWork(GpuWorkKind::Copy, record));
    } else if (type == "memset") {
        builder_.gpu().work.push_back(fields_.gpuWork(GpuWorkKind::Memset, record));
    } else if (type == "wait") {
        const Time duration = record["duration"].integerOr(0);
        builder_.timeline().waits.push_back(
            {fields_.time(record, duration), duration, names_.threadOrMain(record["thread"])});
    } else {
        return false;
    }
    return true;
}

bool RecordReader::readInstant(std::string_view type, const Value& record) {
    protocol::Timeline& timeline = builder_.timeline();
    const auto time = [&] { return fields_.time(record); };
    const auto thread = [&] { return names_.thread(record["thread"]); };
    const auto text = [&](std::string_view key) { return names_.text(record[key]); };
    const bool hasValue = type == "counter" || type == "metric";
    const auto value =
        hasValue ? ifReadable(builder_, [&] { return record["value"].real(); }) : 0.0;
    if (!value) return true;
    if (type == "counter")
        timeline.counters.push_back({time(), text("name"), *value});
    else if (type == "metric")
        timeline.metrics.push_back(
            {time(), thread(), names_.text(record["zone"]), text("name"), *value});
    else if (type == "step")
        timeline.steps.push_back(
            {time(), thread(), step_ = names_.detail(record["number"]).number(step_ + 1)});
    else if (type == "mark")
        timeline.marks.push_back({time(), thread(), text("text")});
    else if (type == "reserved")
        builder_.reserve(names_.pool(record["pool"]), record["bytes"].count(), time());
    else if (type == "snapshot")
        timeline.snapshots.push_back(fields_.snapshot(record));
    else if (type == "resident")
        timeline.resident.push_back(fields_.residentSample(record));
    else if (type == "out_of_memory")
        timeline.failures.push_back(fields_.failure(record));
    else if (type == "loss")
        timeline.losses.push_back({time(), record["events"].count()});
    else if (type == "anomaly")
        timeline.anomalies.push_back(fields_.anomaly(record));
    else if (type == "notice")
        timeline.notices.push_back(fields_.notice(record));
    else if (type == "uncounted")
        addUncounted(record, timeline.info);
    else
        return false;
    return true;
}

void RecordReader::readGap(const Value& record) {
    enum { Skipped, JoinedLate, Damaged, Trimmed };
    const std::size_t kind =
        choiceOf(record["kind"], {"skipped", "joined_late", "damaged", "trimmed"});
    // Readers know a trimmed capture by this field, which a file need not give.
    std::uint64_t& keepBytes = builder_.process().keepBytes;
    if (kind == Trimmed && keepBytes == 0) keepBytes = kUnknownKeepBytes;
    gap_ = {fields_.time(record), kind == JoinedLate || kind == Trimmed, kind == Damaged,
            record["events_missing"].flag()};
}

bool RecordReader::readCheckpointPart(std::string_view type, const Value& record) {
    if (type == "checkpoint" && gap_->eventsMissing) {
        gap_->restatement = Restatement{{fields_.time(record), record["next_block"].count()}};
        blocks_.clear();
        return true;
    }
    if (!gap_->restatement) return false;
    Restatement& restatement = *gap_->restatement;
    if (type == "live") {
        addLiveBlock(record, restatement);
    } else if (type == "site_state") {
        const protocol::SiteState state = fields_.siteState(record);
        addWithinLimit(restatement.sites[state.site], state);
    } else if (type == "checkpoint_end") {
        restatement.end = fields_.checkpointEnd(record);
        builder_.leaveGap(*gap_);
        step_ = restatement.end.counts.steps;
        gap_.reset();
    } else {
        fail("{} lies inside a checkpoint", excerpt(type));
    }
    return true;
}

bool RecordReader::readScanPart(std::string_view type, const Value& record) {
    if (!scan_) {
        if (type == "scan") scan_ = {fields_.scanInfo(record)};
        return scan_.has_value();
    }
    if (type == "holder") {
        scan_->holders.push_back(fields_.holder(record));
    } else if (type == "held_share") {
        scan_->shares.push_back(fields_.heldShare(record));
    } else if (type == "held_run") {
        scan_->runs.push_back(RecordFields::heldRun(record));
    } else if (type == "scan_end") {
        // Its runs would give their verdicts to other blocks.
        if (!keepsIds_) {
            scan_ = {protocol::ScanInfo(scan_->info)};
            scan_->info.failure = "blocks were added to the exported file or removed from it";
        }
        builder_.addScan(*std::exchange(scan_, std::nullopt));
    } else {
        fail("{} lies inside a scan", excerpt(type));
    }
    return true;
}

void RecordReader::addLiveBlock(const Value& record, Restatement& restatement) {
    const RecordNames::Site& site = names_.site(record["site"]);
    const protocol::LiveBlock block{record["id"].count(),
                                    fields_.time(record),
                                    record["address"].count(),
                                    record["size"].count(),
                                    site.id,
                                    names_.threadOrMain(record["thread"])};
    if (block.id == 0 || block.id >= restatement.start.nextBlock ||
        !blocks_.try_emplace(block.id, Block{site.pool, block.address, block.id}).second)
        fail("a live block's id must be its own, and from 1 to less than 'next_block'");
    if (block.size > protocol::kMaxBlockBytes || block.start < 0 ||
        block.start > restatement.start.time)
        fail("a live block is past the limit of 256 TiB, or is timed outside its capture");
    restatement.blocks.push_back(block);
}

void RecordReader::closeGap() {
    if (!gap_) return;
    if (gap_->restatement) fail("a checkpoint has no 'checkpoint_end'");
    builder_.leaveGap(*gap_);
    gap_.reset();
}

}  // namespace tidemark::server::importing
