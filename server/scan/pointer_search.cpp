#include "server/scan/pointer_search.hpp"

#include <emmintrin.h>
#include <bit>
#include <cstring>

#include "server/scan/loaded_binaries.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kWindowBytes = std::size_t{128} << 10;
constexpr std::size_t kLineBytes = 64;
constexpr std::uint64_t kPageMapStepBytes = std::uint64_t{64} << 20;
constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << 47) - 1;
constexpr std::uint64_t kLowTagBytes = 8;
constexpr std::size_t kPrefetchLead = 12;
constexpr std::size_t kMaxVtables = 60'000;

std::uint64_t wordAt(const std::uint8_t* bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

// A bit for each byte of a line.
std::uint64_t zeroBytesIn(const std::uint8_t* line) {
    std::uint64_t zeros = 0;
    for (unsigned at = 0; at < kLineBytes; at += 16) {
        const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(line + at));
        zeros |= static_cast<std::uint64_t>(
                     _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())))
                 << at;
    }
    return zeros;
}

// A bit for each byte of a line where a word starts that could be a pointer. An aligned one may
// have a tag in its upper two bytes.
std::uint64_t pointerStartsIn(std::uint64_t zeros, std::uint64_t nextZeros) {
    constexpr std::uint64_t kAligned = 0x0101010101010101;
    const auto isZero = [=](unsigned byte) { return zeros >> byte | nextZeros << (64 - byte); };
    const std::uint64_t isSmall = isZero(2) & isZero(3) & isZero(4) & isZero(5);
    return ~isSmall & (kAligned | (isZero(6) & isZero(7)));
}

// The most that malloc_usable_size can have answered.
std::uint64_t largestUsableSize(Allocator allocator, std::uint64_t size) {
    if (allocator == Allocator::Glibc) return size + 40;
    if (allocator != Allocator::Jemalloc) return size + size / 2 + 16;
    const std::uint64_t step = std::max<std::uint64_t>(16, std::bit_ceil(size) / 8);
    return (size + step - 1) / step * step;
}

}  // namespace

PointerSearch::PointerSearch(const ProcessMemory& memory, const client::ScanFacts& facts,
                             const BlockIndex& blocks, HeapGraph& graph)
    : memory_(memory),
      blocks_(blocks),
      graph_(graph),
      allocator_(allocatorOf(graph.image.binaries, facts)),
      searchesSlack_(facts.usesSlack),
      wanted_{blocks[0].begin, blocks[blocks.size() - 1].end + 1},
      window_(kWindowBytes + 2 * kLineBytes) {
    for (const LoadedBinary& binary : graph.image.binaries)
        wanted_ = {std::min(wanted_.begin, binary.begin), std::max(wanted_.end, binary.end)};
    if (const LoadedBinary* const libc = binaryAt(graph.image.binaries, facts.libcAddress))
        libc_ = {libc->begin, libc->end};
}

void PointerSearch::searchMemory(const std::vector<RootArea>& areas,
                                 const std::vector<Node>& opaque, const ScanProgress& progress) {
    areas_ = areas;
    opaque_ = opaque;
    graph_.firstEdges.reserve(blocks_.size() + blocks_.size() / 16);
    graph_.edges.reserve(blocks_.size() * std::size_t{2});
    graph_.vtables.resize(blocks_.size());
    double allBytes = 1;
    double doneBytes = 0;
    for (const MemoryArea& area : memory_.areas())
        if (area.mayHoldPointers()) allBytes += static_cast<double>(area.residentBytes);
    for (const MemoryArea& area : memory_.areas()) {
        if (!area.mayHoldPointers()) continue;
        for (std::uint64_t at = area.span.begin;
             (at = skipToSearched(at) & -ProcessMemory::kPageBytes) < area.span.end;) {
            const AddressSpan step{at, std::min(area.span.end, at + kPageMapStepBytes)};
            for (const AddressSpan& run : memory_.writtenPages(area, step)) {
                searchRun(run);
                doneBytes += static_cast<double>(run.bytes());
            }
            progress(std::min(doneBytes / allBytes, 1.0));
            at = step.end;
        }
    }
    graph_.firstEdges.resize(blocks_.size() + 1, graph_.edges.size());
}

// A program that asks for a block's usable size may keep pointers past the size that it asked for.
std::uint64_t PointerSearch::searchedEndOf(Node node) const {
    const AddressSpan& block = blocks_[node];
    if (!searchesSlack_ || graph_.mappings.contains(node)) return block.end;
    const std::uint64_t end = block.begin + largestUsableSize(allocator_, block.bytes());
    return node + 1 < blocks_.size() ? std::min(end, blocks_[node + 1].begin) : end;
}

// The first address from `address` on that may lie in a root area, or in a node that is not opaque.
std::uint64_t PointerSearch::skipToSearched(std::uint64_t address) {
    for (;;) {
        while (node_ < blocks_.size() && searchedEndOf(node_) <= address) ++node_;
        while (!areas_.empty() && areas_.front().span.end <= address) areas_ = areas_.subspan(1);
        while (!opaque_.empty() && opaque_.front() < node_) opaque_ = opaque_.subspan(1);
        const std::uint64_t block = node_ < blocks_.size() ? blocks_[node_].begin : kAddressMask;
        address = std::max(
            address, std::min(block, areas_.empty() ? kAddressMask : areas_.front().span.begin));
        if (address < block || opaque_.empty() || opaque_.front() != node_) return address;
        address = searchedEndOf(node_);
    }
}

void PointerSearch::searchRun(AddressSpan run) {
    for (std::uint64_t at = run.begin; (at = skipToSearched(at) & -kLineBytes) < run.end;) {
        const std::size_t bytes = std::min(run.end - at, kWindowBytes);
        // A pointer that is not aligned may reach into the next line.
        const std::size_t known = std::min(run.end - at, bytes + kLineBytes);
        memory_.read(at, {window_.data(), known});
        std::fill_n(window_.data() + known, kLineBytes, 0);
        findCandidates(at, bytes);
        for (std::size_t next = 0; next < candidates_.size(); ++next) {
            const std::size_t last = candidates_.size() - 1;
            blocks_.prefetchGranule(candidates_[std::min(next + 2 * kPrefetchLead, last)].value);
            blocks_.prefetchBlocks(candidates_[std::min(next + kPrefetchLead, last)].value);
            resolve(candidates_[next]);
        }
        if (graph_.edges.size() > kNoNode / 2)
            throw ScanFailure("the heap has over 2 billion pointers");
        at += bytes;
    }
}

void PointerSearch::findCandidates(std::uint64_t address, std::size_t bytes) {
    candidates_.clear();
    std::uint64_t nextZeros = zeroBytesIn(window_.data());
    for (std::size_t line = 0; line < bytes; line += kLineBytes) {
        const std::uint64_t zeros = nextZeros;
        nextZeros = zeroBytesIn(window_.data() + line + kLineBytes);
        for (std::uint64_t starts = pointerStartsIn(zeros, nextZeros); starts != 0;
             starts &= starts - 1) {
            const std::size_t at = line + std::countr_zero(starts);
            const std::uint64_t value = wordAt(window_.data() + at);
            if (wanted_.contains(value & kAddressMask) && (at % 8 == 0 || value % 8 == 0))
                consider(address + at, value);
        }
    }
}

void PointerSearch::consider(std::uint64_t address, std::uint64_t value) {
    if (skipToSearched(address) != address) return;
    if (node_ < blocks_.size() && blocks_[node_].begin <= address)
        candidates_.push_back({address, value, node_, nullptr});
    else
        candidates_.push_back({address, value, kNoNode, &areas_.front()});
}

// Chance makes much other data look like a pointer with a tag, or like one that is not aligned. So
// those count only if they point to a block's start.
std::optional<Edge> PointerSearch::edgeTo(std::uint64_t value, bool isAligned) const {
    const std::uint64_t address = value & kAddressMask;
    const Node target = blocks_.find(address);
    if (target == kNoNode) return std::nullopt;
    const std::uint64_t offset = address - blocks_[target].begin;
    if ((!isAligned && offset != 0) || (address != value && offset >= kLowTagBytes))
        return std::nullopt;
    return Edge{target, Edge::kFarInSource,
                static_cast<std::uint32_t>(std::min<std::uint64_t>(
                    offset % 8 == 0 ? offset / 8 : Edge::kFarInTarget, Edge::kFarInTarget))};
}

// glibc points to the header of a free chunk, which begins in the last 8 bytes of the block before.
bool PointerSearch::isGlibcsOwn(const Candidate& candidate, Node target) const {
    const AddressSpan& block = blocks_[target];
    return allocator_ == Allocator::Glibc && libc_.contains(candidate.address) &&
           candidate.value % 16 == 0 && candidate.value != block.begin &&
           candidate.value + 8 >= block.end;
}

void PointerSearch::resolve(const Candidate& candidate) {
    const bool isAligned = candidate.address % 8 == 0;
    std::optional<Edge> edge = edgeTo(candidate.value, isAligned);
    const Node source = candidate.source;
    if (source == kNoNode) {
        if (edge && !isGlibcsOwn(candidate, edge->target))
            graph_.roots.push_back(
                {candidate.address, *edge, candidate.area->thread, candidate.area->kind});
        return;
    }
    const std::uint64_t offset = candidate.address - blocks_[source].begin;
    if (!edge && offset == 0) noteVtable(source, candidate.value);
    if (!edge || edge->target == source) return;
    if (isAligned) edge->sourceWord = std::min<std::uint64_t>(offset / 8, Edge::kFarInSource);
    while (graph_.firstEdges.size() <= source) graph_.firstEdges.push_back(graph_.edges.size());
    graph_.edges.push_back(*edge);
}

void PointerSearch::noteVtable(Node node, std::uint64_t value) {
    if (const auto known = vtableIndexes_.find(value); known != vtableIndexes_.end()) {
        graph_.vtables[node] = known->second;
    } else if (value % 8 == 0 && vtableIndexes_.size() < kMaxVtables &&
               binaryAt(graph_.image.binaries, value) != nullptr) {
        graph_.vtables[node] = vtableIndexes_[value] = graph_.vtableAddresses.size();
        graph_.vtableAddresses.push_back(value);
    }
}

void PointerSearch::addRoot(Root root, std::uint64_t value) {
    const std::optional<Edge> edge = edgeTo(value, true);
    if (!edge) return;
    root.edge = *edge;
    graph_.roots.push_back(root);
}

}  // namespace tidemark::server
