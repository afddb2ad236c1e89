#include "server/host/scan/heap_snapshot.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include "server/host/scan/allocator_map.hpp"
#include "server/host/scan/loaded_binaries.hpp"
#include "server/host/scan/pointer_search.hpp"
#include "server/host/scan/stopped_process.hpp"
#include "server/host/scan/unhooked_calls.hpp"

namespace tidemark::server {
namespace {

using client::LiveEntry;
using client::ThreadPosition;

constexpr int kStopsToFindNoRealloc = 30;
constexpr std::size_t kUsualBytesPerBlock = 56;  // of the index and the graph, with one pointer
constexpr std::uint64_t kCopiedStackBytes = std::uint64_t{1} << 20;
constexpr std::uint64_t kSavedVectorBytes = 2688;  // up to the end of AVX-512's registers

class SnapshotTaker {
public:
    explicit SnapshotTaker(const SnapshotRequest& request)
        : request_(request),
          process_(request.process.pid, request.mayResumeWaits),
          memory_(request.process.pid, process_.threads().front().id),
          facts_(readScanFacts(memory_, request.channel.facts)) {
        if (facts_->mallocAddress == 0)
            throw ScanFailure("the program had not finished starting, or had become another");
    }

    // The block that each thread is giving to realloc.
    std::vector<std::uint64_t> resizedBlocks(bool withWaitingThread = true) const {
        std::vector<std::uint64_t> blocks;
        for (const ThreadRegisters& thread : process_.threads())
            if (const auto block =
                    memory_.read<std::uint64_t>(thread.threadPointer + facts_->resizedBlockOffset);
                block != 0 && (withWaitingThread || !isWaiting(thread)))
                blocks.push_back(block);
        return blocks;
    }

    HeapSnapshot take() {
        client::HeapState heap = request_.heapState();
        dropMappingsWithBlocks(heap);
        memory_.listAreas();
        snapshot_.info.time = heap.time;
        snapshot_.info.nextBlock = heap.nextBlock;
        graph_.sites = heap.sites;
        graph_.image = {request_.process, findLoadedBinaries(memory_, *facts_)};
        for (const ThreadRegisters& thread : process_.threads())
            graph_.image.threads.push_back(describe(thread));
        const std::string unseen = whyBlocksAreUnseen(heap);
        const std::vector<RootArea> areas = findRootAreas(
            memory_, graph_.image, *facts_, request_.region, heap.mappings, !unseen.empty());
        const BlockIndex blocks = addNodes(heap, areas);
        const std::vector<Node> opaque = addInnerBlocks(heap, blocks);
        if (blocks.size() == 0) {
            graph_.firstEdges = {0};
            return std::move(snapshot_);
        }

        if (!unseen.empty())
            snapshot_.info.doubt = "The scan may have missed some leaks, because " + unseen +
                                   ". It had to take all of the heap's other memory for pointers.";
        PointerSearch search(memory_, *facts_, blocks, areas, opaque, graph_);
        if (!search.searchMemory(request_.progress))
            snapshot_.failureIfLost =
                "the kernel did not let Tidemark read all of the program's memory";
        addRegisters(search);
        for (const std::uint64_t value : memory_.epollValues())
            search.addRoot({.kind = RootKind::Kernel}, value);
        for (const std::uint64_t block : resizedBlocks()) search.addRoot({}, block);
        return std::move(snapshot_);
    }

private:
    bool isWaiting(const ThreadRegisters& thread) const {
        return request_.isAskedByProcess && thread.threadPointer == request_.channel.threadPointer;
    }

    // A program can give an allocator a mapping of its own to make blocks of. Nodes may not
    // overlap, so the rest of such a mapping is a root.
    void dropMappingsWithBlocks(client::HeapState& heap) const {
        using client::ProgramMapping;
        std::vector<ProgramMapping>& mappings = heap.mappings;
        const auto isUsed = [](const client::ScanFacts::Allocator& copy) { return copy.end != 0; };
        if (mappings.empty() || std::ranges::none_of(facts_->allocators, isUsed)) return;
        std::vector<bool> hasBlock(mappings.size());
        heap.blocks.forEach([&](const LiveEntry& block) {
            const auto around =
                std::ranges::upper_bound(mappings, block.address, {}, &ProgramMapping::end);
            if (around != mappings.end() && around->begin <= block.address)
                hasBlock[around - mappings.begin()] = true;
        });
        std::vector<ProgramMapping> kept;
        for (std::size_t index = 0; index < mappings.size(); ++index)
            if (!hasBlock[index]) kept.push_back(mappings[index]);
        mappings = std::move(kept);
    }

    StoppedThread describe(const ThreadRegisters& registers) const {
        StoppedThread thread{.id = registers.id,
                             .registers = registers.general,
                             .threadPointer = registers.threadPointer};
        if (isWaiting(registers)) {
            thread.registers = request_.channel.position.registers;
            thread.hasMadeCall = request_.channel.position.vectorRegisters == 0;
        }
        const std::uint64_t pointer = thread.registers[ThreadPosition::kStackPointer];
        if (const MemoryArea* const area = memory_.areaAt(pointer);
            area && area->mayHoldPointers()) {
            thread.stackAddress = std::max(area->span.begin, pointer - kRedZoneBytes);
            const std::uint64_t top = thread.threadPointer > pointer
                                          ? std::min(thread.threadPointer, area->span.end)
                                          : area->span.end;
            thread.stack.resize(std::min(top - thread.stackAddress, kCopiedStackBytes));
            memory_.read(thread.stackAddress, thread.stack);
        }
        return thread;
    }

    // The C library makes system calls from functions of their own, and no vector register keeps
    // its value across a call.
    bool waitsInLibc(const StoppedThread& thread) const {
        constexpr std::uint16_t kSyscallInstruction = 0x050F;
        const std::uint64_t next = thread.registers[ThreadPosition::kInstructionPointer];
        const auto& binaries = graph_.image.binaries;
        return binaryAt(binaries, next) == binaryAt(binaries, facts_->libcAddress) &&
               (memory_.read<std::uint16_t>(next - 2) == kSyscallInstruction ||
                memory_.read<std::uint16_t>(next) == kSyscallInstruction);
    }

    void addRegisters(PointerSearch& search) const {
        for (std::uint32_t index = 0; index < graph_.image.threads.size(); ++index) {
            const StoppedThread& thread = graph_.image.threads[index];
            for (std::uint64_t number = 0; number < ThreadPosition::kInstructionPointer; ++number)
                search.addRoot({number, {}, index, RootKind::Register}, thread.registers[number]);
            if (thread.hasMadeCall || waitsInLibc(thread)) continue;
            std::vector<std::uint64_t> vectors = process_.threads()[index].vectors;
            if (isWaiting(process_.threads()[index])) {
                vectors.resize(kSavedVectorBytes / 8);
                memory_.read(request_.channel.position.vectorRegisters,
                             {reinterpret_cast<std::uint8_t*>(vectors.data()), kSavedVectorBytes});
            }
            for (const std::uint64_t value : vectors)
                search.addRoot({Root::kVectorRegister, {}, index, RootKind::Register}, value);
        }
    }

    // Empty if the heap has no block in use but the nodes.
    std::string whyBlocksAreUnseen(const client::HeapState& heap) {
        std::string reason;
        if (const auto call = findUnhookedCall(memory_, graph_.image.binaries, *facts_)) {
            reason = fmt::format("{} calls the allocator's {} in a way that Tidemark does not see",
                                 call->binary, call->function);
            if (call->frees) snapshot_.failureIfLost = reason;
        }
        if (facts_->hasUnseenFrees)
            snapshot_.failureIfLost = reason = "Tidemark did not see all of the program's frees";
        if (std::ranges::any_of(memory_.areas(), [](const MemoryArea& area) {
                return area.isShared && area.isWritable && area.isInSwap;
            }))
            snapshot_.failureIfLost =
                "some of the program's shared memory was in swap, and may hold pointers";
        if (heap.blocks.hasLostEvents)
            snapshot_.failureIfLost = reason = "some events were not recorded";
        if (!reason.empty()) return reason;
        if (request_.process.wasAttached) return "the blocks from before attaching are not known";
        if (request_.process.sampleBytes != 0) return "most blocks were left out by sampling";
        if (heap.blocks.hasPausedAllocations)
            return "some blocks were allocated while recording was paused";
        if (request_.process.forkedFrom != 0 && request_.inheritedBlocks == nullptr)
            return "the blocks from before the fork are not known";
        if (!resizedBlocks().empty()) return "a thread was in the middle of realloc";
        if (facts_->hasLateHooks) return "an allocator was in use before Tidemark could hook it";
        if (facts_->mallocFamily == client::AllocatorFamily::Other ||
            facts_->hasLostAllocatorRanges)
            return "Tidemark does not know where this allocator keeps its free memory";
        return "";
    }

    // One that lies in a root area may have been unmapped, and its place used for something else.
    BlockSpans inheritedBlocks(const client::HeapState& heap,
                               const std::vector<RootArea>& areas) const {
        if (request_.inheritedBlocks == nullptr) return {};
        BlockSpans newer;
        heap.blocks.forEach([&](const LiveEntry& block) {
            newer.push_back({block.address, block.address + block.size});
        });
        for (const client::ProgramMapping& mapping : heap.mappings)
            newer.push_back({mapping.begin, mapping.end});
        if (newer.empty()) return {};
        for (const RootArea& area : areas) newer.push_back(area.span);
        return survivorsOf(*request_.inheritedBlocks, std::move(newer));
    }

    BlockIndex addNodes(const client::HeapState& heap, const std::vector<RootArea>& areas) {
        if (heap.blocks.size() > kNoNode / 4)
            throw ScanFailure("the heap has over a billion blocks");
        PageReuse::prepare(heap.blocks.size() * kUsualBytesPerBlock);
        const BlockSpans inherited = inheritedBlocks(heap, areas);
        // Until the nodes are in order, the id of each is the address of its entry.
        BlockIndex blocks(
            [&](const auto& visit) {
                heap.blocks.forEach([&](const LiveEntry& block) {
                    const std::uint32_t weight = (*heap.sites)[block.site].weight;
                    visit({block.address,
                           block.address + (weight == 1 ? block.size : block.size / weight)},
                          reinterpret_cast<std::uintptr_t>(&block));
                });
                for (const client::ProgramMapping& mapping : heap.mappings)
                    visit({mapping.begin, mapping.end}, 0);
                for (const AddressSpan& block : inherited) visit(block, 0);
            },
            graph_.ids);
        const auto entryOf = [&](Node node) {
            return reinterpret_cast<const LiveEntry*>(
                graph_.ids[std::min(node, blocks.size() - 1)]);
        };
        graph_.bytes.resize(blocks.size());
        graph_.nodeSites.resize(blocks.size());
        for (Node node = 0; node < blocks.size(); ++node) {
            __builtin_prefetch(entryOf(node + 16));
            if (const LiveEntry* const entry = entryOf(node)) {
                graph_.ids[node] = entry->id;
                graph_.bytes[node] = entry->size;
                graph_.nodeSites[node] = entry->site;
            }
        }
        for (const client::ProgramMapping& mapping : heap.mappings)
            if (const Node node = blocks.find(mapping.begin);
                node != kNoNode && graph_.ids[node] == 0)
                graph_.mappings[node] = mapping.isCarved || facts_->hasUnhookedArenas;
        return blocks;
    }

    // Returns the nodes that hold a tensor's numbers and nothing else.
    std::vector<Node> addInnerBlocks(const client::HeapState& heap, const BlockIndex& blocks) {
        std::vector<Node> opaque;
        for (const auto* const pool : {heap.mappedBlocks, heap.sharedBlocks, heap.tensors}) {
            if (pool == nullptr) continue;
            pool->forEach([&](const LiveEntry& block) {
                const Node node = blocks.find(block.address);
                const bool isTensor = pool == heap.tensors;
                graph_.innerBlocks.push_back({node, block.id, block.size, block.site, isTensor});
                if (node == kNoNode) return;
                if (graph_.nodeSites[node] == 0) graph_.nodeSites[node] = block.site;
                if (isTensor && block.size == blocks[node].bytes()) opaque.push_back(node);
            });
        }
        std::ranges::sort(opaque);
        return opaque;
    }

    const SnapshotRequest& request_;
    StoppedProcess process_;
    ProcessMemory memory_;
    std::unique_ptr<client::ScanFacts> facts_;
    HeapSnapshot snapshot_;
    HeapGraph& graph_ = snapshot_.graph;
};

}  // namespace

std::uint64_t digestOf(const HeapSnapshot& snapshot) {
    const HeapGraph& graph = snapshot.graph;
    std::vector<std::uint64_t> others{snapshot.failureIfLost.size(), snapshot.info.doubt.size()};
    for (const Root& root : graph.roots) others.push_back(~std::uint64_t{root.edge.target});
    for (const InnerBlock& block : graph.innerBlocks) others.push_back(block.id << 16);
    std::ranges::sort(others);
    others.erase(std::unique(others.begin(), others.end()), others.end());
    const auto hash = [](const auto& items, std::uint64_t seed) {
        return XXH3_64bits_withSeed(items.data(), items.size() * sizeof items[0], seed);
    };
    return hash(graph.ids, hash(graph.firstEdges, hash(graph.edges, hash(others, 0))));
}

HeapSnapshot takeSnapshot(const SnapshotRequest& request) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    std::optional<SnapshotTaker> taker(request);
    for (int stops = 1; stops < kStopsToFindNoRealloc && !taker->resizedBlocks(false).empty();
         ++stops) {
        taker.reset();
        std::this_thread::sleep_for(std::chrono::microseconds(200));
        taker.emplace(request);
    }
    HeapSnapshot snapshot = taker->take();
    taker.reset();
    snapshot.info.pause = std::chrono::nanoseconds(Clock::now() - start).count();
    return snapshot;
}

}  // namespace tidemark::server
