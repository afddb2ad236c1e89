// Writes streams by hand, the way the collector does, and keeps a plain list of what it wrote.
#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "protocol/heap_scan.hpp"
#include "protocol/memory_encoder.hpp"
#include "protocol/outline.hpp"
#include "protocol/tally.hpp"
#include "server/index/store.hpp"
#include "server/query/blocks.hpp"

namespace tidemark::server::test {

using protocol::Bytes;
using protocol::ChunkKind;
using protocol::Id;
using Chunks = std::vector<Bytes>;

// Sites are numbered from 1 by the writer, and each has a label of its own.
struct ModelSite {
    std::string label;
    PoolId pool = 0;
    std::int32_t place = protocol::kHost;
    Id stack = 0;
    std::size_t container = 0;
    protocol::Counting counting;
    std::string owner;
    std::string zone;
    std::string kind;
    std::uint64_t stream = 0;
    Id id = 0;
    Id labelId = 0;
};

struct ModelBlock {
    BlockId id = 0;
    std::size_t site = 0;
    Id thread = 0;
    std::uint64_t size = 0;
    std::uint64_t address = 0;
    Time start = 0;
    Time end = Block::kAlive;
    Time origin = 0;  // the start of the first of the blocks that it continues
};

struct ModelEvent {
    std::size_t block = 0;  // its place in the list
    bool isFree = false;
    Id thread = 0;
};

struct Model {
    std::vector<ModelSite> sites{1};
    std::vector<ModelBlock> blocks;
    std::vector<ModelEvent> events;
    std::map<PoolId, std::string> poolNames;
    std::map<Id, std::vector<std::uint64_t>> stacks;
};

class StreamWriter {
public:
    StreamWriter();

    Id text(const std::string& text);
    Id thread(const std::string& name);
    Id stack(const std::vector<std::uint64_t>& offsets);  // in module 1
    void pool(const protocol::PoolDef& pool);
    std::size_t site(const std::string& label, PoolId pool, Id stack = 0,
                     std::size_t container = 0);
    std::size_t add(ModelSite site);
    // Gives the site and its label new ids.
    void forget(std::size_t site);

    // Returns the block's place in the model.
    std::size_t allocate(std::size_t site, std::uint64_t size, std::uint64_t address,
                         Id thread = 1);
    void release(std::size_t block, Id thread = 1);

    void flush();
    void checkpoint();
    void scan(const protocol::HeapScan& whole);
    void scanPart(const protocol::HeapScan& part);
    void breakdown(const protocol::ResidentBreakdown& breakdown);
    void end();
    void addSymbols(const protocol::Symbols& symbols);

    Time now = 0;
    bool outlines = false;        // in checkpoints, as older writers did not
    protocol::Timeline timeline;  // for the next flush
    protocol::Gpu gpu;
    Model model;
    Chunks chunks;

private:
    template <class T>
    void write(ChunkKind kind, const T& contents);
    void define(ModelSite& site);

    protocol::ChunkPacker packer_;
    protocol::MemoryEncoder encoder_;
    protocol::Ledger ledger_;
    protocol::Outline outline_;
    protocol::Tally tally_;
    protocol::Definitions fresh_;
    protocol::Definitions all_;
    std::uint64_t sequence_ = 0;
    Id lastId_ = 1;
};

// A store, and the bytes that it has been given.
class Reader {
public:
    Reader();
    void read(std::span<const Bytes> chunks);
    Store& store() { return store_; }
    CapturePtr snapshot() { return store_.snapshot(); }
    void overwrite(const Bytes& bytes, std::uint64_t offset);

private:
    class Source;
    std::shared_ptr<Source> source_;
    Store store_;
};

// Saved and loaded again, as the stored index does. A Reader's snapshots are not.
CapturePtr captureOf(const Chunks& chunks);
protocol::ChunkHeader headerOf(const Bytes& chunk);
std::vector<std::size_t> placesOf(const Chunks& chunks, ChunkKind kind);
// The chunks before `first` and from `last` on.
Chunks without(Chunks chunks, std::size_t first, std::size_t last);

}  // namespace tidemark::server::test
