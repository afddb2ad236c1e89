#include "stream_writer.hpp"

#include <algorithm>
#include <mutex>

#include "protocol/tables.hpp"
#include "server/model/capture.hpp"
#include "stack_definitions.hpp"

namespace tidemark::server::test {
namespace {

template <class T>
void extend(std::vector<T>& list, const std::vector<T>& more) {
    list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

StreamWriter::StreamWriter() {
    const protocol::Process process{.recordingId = 7, .pid = 42, .name = "app"};
    chunks.push_back(packer_.pack(ChunkKind::Process, 0, protocol::encode(process)));
    fresh_.modules.push_back({1, "/bin/app"});
    fresh_.threads.push_back({1, 100, "main"});
    pool({1, "default"});
}

template <class T>
void StreamWriter::write(ChunkKind kind, const T& contents) {
    chunks.push_back(packer_.pack(kind, ++sequence_, protocol::encode(contents)));
}

Id StreamWriter::text(const std::string& text) {
    fresh_.texts.push_back({++lastId_, text});
    return lastId_;
}

Id StreamWriter::thread(const std::string& name) {
    ++lastId_;
    fresh_.threads.push_back({lastId_, 99 + lastId_, name});
    return lastId_;
}

Id StreamWriter::stack(const std::vector<std::uint64_t>& offsets) {
    const Id stack = tidemark::test::defineStack(fresh_, lastId_, 1, offsets);
    model.stacks[stack] = offsets;
    return stack;
}

void StreamWriter::pool(const protocol::PoolDef& pool) {
    fresh_.pools.push_back(pool);
    model.poolNames[pool.id] = pool.name;
    ledger_.definePool(pool.id, pool.device);
}

void StreamWriter::define(ModelSite& site) {
    site.labelId = text(site.label);
    const auto idOf = [this](const std::string& name) { return name.empty() ? 0 : text(name); };
    site.id = ++lastId_;
    fresh_.sites.push_back({.id = site.id,
                            .pool = site.pool,
                            .stack = site.stack,
                            .label = site.labelId,
                            .owner = idOf(site.owner),
                            .zone = idOf(site.zone),
                            .container = model.sites[site.container].id,
                            .kind = idOf(site.kind),
                            .stream = site.stream,
                            .counting = site.counting});
}

std::size_t StreamWriter::site(const std::string& label, PoolId pool, Id stack,
                               std::size_t container) {
    return add({.label = label, .pool = pool, .stack = stack, .container = container});
}

std::size_t StreamWriter::add(ModelSite site) {
    site.place = model.sites[site.container].place;
    for (const auto* pools : {&all_.pools, &fresh_.pools})
        for (const protocol::PoolDef& known : *pools)
            if (known.id == site.pool && site.container == 0) site.place = known.device;
    define(model.sites.emplace_back(site));
    ledger_.defineSite(model.sites.size() - 1, site.pool, site.container, site.counting);
    return model.sites.size() - 1;
}

void StreamWriter::forget(std::size_t site) { define(model.sites[site]); }

std::size_t StreamWriter::allocate(std::size_t site, std::uint64_t size, std::uint64_t address,
                                   Id thread) {
    if (encoder_.full()) flush();
    const BlockId id = encoder_.allocate(now, thread, model.sites[site].id, address, size);
    outline_.before(now, ledger_);
    ledger_.allocate(site, size, now);
    const bool continues = model.sites[site].counting.continues && !model.events.empty();
    const Time origin = continues ? model.blocks[model.events.back().block].origin : now;
    model.events.push_back({model.blocks.size(), false, thread});
    model.blocks.push_back({id, site, thread, size, address, now, Block::kAlive, origin});
    return model.blocks.size() - 1;
}

void StreamWriter::release(std::size_t block, Id thread) {
    if (encoder_.full()) flush();
    ModelBlock& freed = model.blocks[block];
    freed.end = now;
    encoder_.release(now, thread, model.sites[freed.site].id, freed.address, freed.size, freed.id);
    outline_.before(now, ledger_);
    ledger_.release(freed.site, freed.size, now - freed.start);
    model.events.push_back({block, true, thread});
}

void StreamWriter::flush() {
    write(ChunkKind::Definitions, fresh_);
    extend(all_.texts, fresh_.texts);
    extend(all_.modules, fresh_.modules);
    extend(all_.frames, fresh_.frames);
    extend(all_.stacks, fresh_.stacks);
    extend(all_.pools, fresh_.pools);
    extend(all_.threads, fresh_.threads);
    extend(all_.sites, fresh_.sites);
    fresh_ = {};
    if (!encoder_.empty())
        chunks.push_back(packer_.pack(ChunkKind::Memory, ++sequence_, encoder_.finish()));
    timeline.info.end = now;
    write(ChunkKind::Timeline, timeline);
    tally_.add(timeline);
    timeline = {.openZones = timeline.openZones};
    if (!gpu.work.empty()) write(ChunkKind::Gpu, gpu);
    tally_.add(std::exchange(gpu, {}));
}

void StreamWriter::checkpoint() {
    flush();
    std::array<protocol::LiveBlocks, 2> halves;
    for (const ModelBlock& block : model.blocks)
        if (block.end == Block::kAlive)
            halves[block.id % 2].blocks.push_back({block.id, block.start, block.address, block.size,
                                                   model.sites[block.site].id, block.thread});
    protocol::SiteStates states;
    for (std::size_t site = 1; site < model.sites.size(); ++site)
        states.sites.emplace_back(ledger_.siteState(site)).site = model.sites[site].id;
    protocol::CheckpointEnd end{ledger_.total(), ledger_.places(), ledger_.pools()};
    tally_.save(end);
    if (outlines) end.outline = outline_.runs(ledger_);
    end.openZones = timeline.openZones;

    write(ChunkKind::CheckpointStart,
          protocol::CheckpointStart{now, encoder_.nextBlock(),
                                    halves[0].blocks.size() + halves[1].blocks.size()});
    // As in the collector, they need not be in the order in which they were first defined.
    protocol::Definitions restated = all_;
    std::ranges::reverse(restated.texts);
    write(ChunkKind::Restated, restated);
    for (const protocol::LiveBlocks& half : halves) write(ChunkKind::LiveBlocks, half);
    write(ChunkKind::SiteStates, states);
    write(ChunkKind::CheckpointEnd, end);
}

void StreamWriter::scan(const protocol::HeapScan& whole) {
    for (const protocol::HeapScan& part : protocol::partsOf(whole)) scanPart(part);
}

void StreamWriter::scanPart(const protocol::HeapScan& part) {
    flush();
    write(ChunkKind::HeapScan, part);
}

void StreamWriter::breakdown(const protocol::ResidentBreakdown& breakdown) {
    flush();
    write(ChunkKind::Resident, breakdown);
}

void StreamWriter::end() {
    flush();
    write(ChunkKind::End, protocol::End{now});
}

void StreamWriter::addSymbols(const protocol::Symbols& symbols) {
    chunks.push_back(packer_.pack(ChunkKind::Symbols, 0, protocol::encode(symbols)));
}

class Reader::Source : public ChunkSource {
public:
    Bytes read(std::uint64_t offset, std::size_t count) const override {
        const std::lock_guard lock(mutex);
        return {bytes.data() + offset, bytes.data() + offset + count};
    }

    mutable std::mutex mutex;
    Bytes bytes;
};

Reader::Reader() : source_(std::make_shared<Source>()), store_(source_) {}

void Reader::read(std::span<const Bytes> chunks) {
    for (const Bytes& chunk : chunks) {
        const std::uint64_t offset = source_->bytes.size();
        overwrite(chunk, offset);
        store_.append(chunk, offset);
    }
}

void Reader::overwrite(const Bytes& bytes, std::uint64_t offset) {
    const std::lock_guard lock(source_->mutex);
    source_->bytes.resize(std::max(source_->bytes.size(), offset + bytes.size()));
    std::ranges::copy(bytes, source_->bytes.data() + offset);
}

CapturePtr captureOf(const Chunks& chunks) {
    Reader reader;
    reader.read(chunks);
    Capture built = *reader.snapshot();
    const auto bytes = std::make_shared<Bytes>();
    Archive saving(
        [&](protocol::ByteView more) { bytes->insert(bytes->end(), more.begin(), more.end()); });
    saving(built);
    const auto loaded = std::make_shared<Capture>();
    Archive(*bytes, bytes)(*loaded);
    loaded->reader = built.reader;
    return loaded;
}

protocol::ChunkHeader headerOf(const Bytes& chunk) {
    return protocol::parseChunkHeader(chunk).value();
}

std::vector<std::size_t> placesOf(const Chunks& chunks, ChunkKind kind) {
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < chunks.size(); ++place)
        if (headerOf(chunks[place]).kind == kind) places.push_back(place);
    return places;
}

Chunks without(Chunks chunks, std::size_t first, std::size_t last) {
    chunks.erase(chunks.begin() + first, chunks.begin() + last);
    return chunks;
}

}  // namespace tidemark::server::test
