#include "server/host/scan/pointer_search.hpp"

#include <emmintrin.h>
#include <bit>
#include <cstring>
#include <deque>
#include <future>
#include <utility>

#include "server/host/scan/loaded_binaries.hpp"
#include "server/host/scan/size_classes.hpp"

namespace tidemark::server {
namespace {

using client::AllocatorFamily;

constexpr std::size_t kWindowBytes = std::size_t{128} << 10;
constexpr std::size_t kLineBytes = 64;
constexpr std::uint64_t kPieceBytes = std::uint64_t{8} << 20;
constexpr unsigned kMaxThreads = 8;
constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << 47) - 1;
constexpr std::uint64_t kLowTagBytes = 8;
constexpr std::size_t kPrefetchLead = 12;
constexpr std::uint64_t kMaxCountsRead = 200'000;  // each takes a system call
constexpr std::size_t kMaxVtables = 60'000;
// All pointers in this much of a mapping are kept, since they may be the members of one object.
constexpr std::uint64_t kNamedMappingBytes = 4096;
constexpr std::size_t kRecentEdges = 4093;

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
std::uint64_t largestUsableSize(AllocatorFamily allocator, std::uint64_t size) {
    if (allocator == AllocatorFamily::Glibc) return size + 40;
    return allocator == AllocatorFamily::Jemalloc ? sizeClassOf(size) : size + size / 2 + 16;
}

}  // namespace

// Moves up through the addresses that are searched: those in a root area, or in a node that is not
// opaque.
class PointerSearch::Cursor {
public:
    Cursor(const PointerSearch& search, std::uint64_t start)
        : search_(search), areas_(search.areas_), opaque_(search.opaque_) {
        node_ = std::max<Node>(search.blocks_.firstFrom(start), 1) - 1;
        areas_ = {std::ranges::upper_bound(areas_, start, {},
                                           [](const RootArea& area) { return area.span.end; }),
                  areas_.end()};
        opaque_ = {std::ranges::lower_bound(opaque_, node_), opaque_.end()};
    }

    // The first such address from `address` on.
    [[gnu::always_inline]] std::uint64_t skipTo(std::uint64_t address) {
        const BlockIndex& blocks = search_.blocks_;
        for (;;) {
            while (node_ < blocks.size() && search_.searchedEndOf(node_) <= address) ++node_;
            while (!areas_.empty() && areas_.front().span.end <= address)
                areas_ = areas_.subspan(1);
            while (!opaque_.empty() && opaque_.front() < node_) opaque_ = opaque_.subspan(1);
            const std::uint64_t block = node_ < blocks.size() ? blocks[node_].begin : kAddressMask;
            address = std::max(
                address,
                std::min(block, areas_.empty() ? kAddressMask : areas_.front().span.begin));
            isInNode_ = address >= block;
            if (!isInNode_ || opaque_.empty() || opaque_.front() != node_) return address;
            address = search_.searchedEndOf(node_);
        }
    }

    // Where an address is.
    struct Place {
        Node node = kNoNode;
        const RootArea* area = nullptr;  // it counts only if there is no node
        std::uint64_t end = 0;           // the addresses up to here are in the same place
        AddressSpan inside;              // a pointer to here leads to this node, and to no other
    };

    // For the address that skipTo() has returned.
    Place place() const {
        const BlockIndex& blocks = search_.blocks_;
        const auto beginOf = [&](Node node) {
            return node < blocks.size() ? blocks[node].begin : kAddressMask;
        };
        if (!isInNode_)
            return {kNoNode, areas_.data(), std::min(areas_.front().span.end, beginOf(node_))};
        // A pointer to its first byte may also be one to the end of the node before.
        const std::uint64_t second = beginOf(node_) + 1;
        const std::uint64_t end = std::min(blocks[node_].end, beginOf(node_ + 1));
        return {node_, nullptr, search_.searchedEndOf(node_), {second, std::max(second, end)}};
    }

private:
    const PointerSearch& search_;
    std::span<const RootArea> areas_;
    std::span<const Node> opaque_;
    Node node_ = 0;
    bool isInNode_ = false;
};

class PointerSearch::PieceSearch {
public:
    PieceSearch(const PointerSearch& search, std::uint64_t start)
        : search_(search), blocks_(search.blocks_), cursor_(search, start) {}

    Finds search(const std::vector<AddressSpan>& runs) {
        for (const AddressSpan& run : runs)
            for (std::uint64_t at = run.begin; (at = cursor_.skipTo(at) & -kLineBytes) < run.end;) {
                const std::size_t bytes = std::min(run.end - at, kWindowBytes);
                // A pointer that is not aligned may reach into the next line.
                const std::size_t known = std::min(run.end - at, bytes + kLineBytes);
                finds_.hasReadAll &= search_.memory_.read(at, {window_.data(), known});
                std::fill_n(window_.data() + known, kLineBytes, 0);
                findCandidates(at, bytes);
                resolveCandidates();
                at += bytes;
            }
        return std::move(finds_);
    }

private:
    struct Candidate {
        std::uint64_t address;
        std::uint64_t value;
        Node source;           // or kNoNode
        const RootArea* area;  // if there is no source
    };

    void findCandidates(std::uint64_t address, std::size_t bytes) {
        candidates_.clear();
        const AddressSpan wanted = search_.wanted_;
        const std::uint8_t* const window = window_.data();
        std::uint64_t nextZeros = zeroBytesIn(window);
        Cursor::Place place;
        for (std::size_t line = 0; line < bytes; line += kLineBytes) {
            const std::uint64_t zeros =
                std::exchange(nextZeros, zeroBytesIn(window + line + kLineBytes));
            for (std::uint64_t starts = pointerStartsIn(zeros, nextZeros); starts != 0;
                 starts &= starts - 1) {
                const std::size_t at = line + std::countr_zero(starts);
                const std::uint64_t value = wordAt(window + at);
                if (!wanted.contains(value & kAddressMask) || (at % 8 != 0 && value % 8 != 0))
                    continue;
                if (address + at >= place.end) {
                    if (cursor_.skipTo(address + at) != address + at) continue;
                    place = cursor_.place();
                }
                // Most pointers in an interpreter's arena lead to the same arena.
                if (!place.inside.contains(value))
                    candidates_.emplace_back() = {address + at, value, place.node, place.area};
            }
        }
    }

    void resolveCandidates() {
        const std::size_t last = candidates_.size() - 1;
        for (std::size_t next = 0; next < candidates_.size(); ++next) {
            blocks_.prefetchGranule(candidates_[std::min(next + 2 * kPrefetchLead, last)].value);
            blocks_.prefetchBlocks(candidates_[std::min(next + kPrefetchLead, last)].value);
            resolve(candidates_[next]);
        }
    }

    // glibc points to the header of a free chunk, which begins in the last 8 bytes of the block
    // before.
    bool isGlibcsOwn(const Candidate& candidate, Node target) const {
        const AddressSpan& block = blocks_[target];
        return candidate.value % 16 == 0 && candidate.value != block.begin &&
               candidate.value + 8 >= block.end &&
               search_.allocators_.familyAt(block.begin) == AllocatorFamily::Glibc &&
               (search_.libc_.contains(candidate.address) || isLinkOfFreeList(candidate));
    }

    // Free memory is searched where some blocks are not known. A free chunk is in two lists, each
    // with a forward and a backward link, so the chunk that it points to points back.
    bool isLinkOfFreeList(const Candidate& candidate) const {
        constexpr std::uint64_t kFirstLink = 16;
        const auto links =
            search_.memory_.read<std::array<std::uint64_t, 4>>(candidate.value + kFirstLink);
        for (std::size_t link = 0; link < links.size(); ++link)
            if (links[link] + kFirstLink + 8 * (link ^ 1) == candidate.address) return true;
        return false;
    }

    void resolve(const Candidate& candidate) {
        const bool isAligned = candidate.address % 8 == 0;
        const std::optional<Edge> edge = search_.edgeTo(candidate.value, isAligned);
        follow(candidate, edge);
        if (const auto toEnd = isAligned ? search_.edgeToEnd(candidate.value, edge) : std::nullopt)
            follow(candidate, toEnd);
    }

    [[gnu::always_inline]] void follow(const Candidate& candidate, std::optional<Edge> edge) {
        const bool isAligned = candidate.address % 8 == 0;
        const Node source = candidate.source;
        if (source == kNoNode) {
            if (edge && !isGlibcsOwn(candidate, edge->target))
                finds_.roots.push_back(
                    {candidate.address, *edge, candidate.area->thread, candidate.area->kind});
            return;
        }
        const std::uint64_t offset = candidate.address - blocks_[source].begin;
        if (!edge && offset == 0 && candidate.value % 8 == 0 &&
            binaryAt(search_.graph_.image.binaries, candidate.value) != nullptr)
            finds_.firstWords.emplace_back(source, candidate.value);
        if (!edge || edge->target == source) return;
        if (offset >= kNamedMappingBytes && isRepeatInMapping(source, edge->target)) return;
        if (isAligned) edge->sourceWord = std::min<std::uint64_t>(offset / 8, Edge::kFarInSource);
        finds_.edges.emplace_back(source, *edge);
    }

    // An interpreter's arena has millions of pointers to the same few blocks, and one of each is
    // enough to reach them.
    bool isRepeatInMapping(Node source, Node target) {
        if (std::exchange(lastSource_, source) != source)
            isInMapping_ =
                search_.graph_.ids[source] == 0 && search_.graph_.mappings.contains(source);
        const std::pair edge(source, target);
        return isInMapping_ && std::exchange(recentEdges_[target % kRecentEdges], edge) == edge;
    }

    const PointerSearch& search_;
    const BlockIndex& blocks_;
    Cursor cursor_;
    std::vector<std::uint8_t> window_ = std::vector<std::uint8_t>(kWindowBytes + 2 * kLineBytes);
    std::vector<Candidate> candidates_;
    Node lastSource_ = kNoNode;
    bool isInMapping_ = false;
    std::array<std::pair<Node, Node>, kRecentEdges> recentEdges_{};  // no edge leads to its source
    Finds finds_;
};

PointerSearch::PointerSearch(const ProcessMemory& memory, const client::ScanFacts& facts,
                             const BlockIndex& blocks, std::vector<RootArea> areas,
                             std::vector<Node> opaque, HeapGraph& graph)
    : memory_(memory),
      blocks_(blocks),
      areas_(std::move(areas)),
      opaque_(std::move(opaque)),
      graph_(graph),
      allocators_(facts),
      searchesSlack_(facts.usesSlack),
      wanted_{blocks[0].begin, blocks[blocks.size() - 1].end + 1} {
    for (const LoadedBinary& binary : graph.image.binaries)
        wanted_ = {std::min(wanted_.begin, binary.begin), std::max(wanted_.end, binary.end)};
    if (const LoadedBinary* const libc = binaryAt(graph.image.binaries, facts.libcAddress))
        libc_ = {libc->begin, libc->end};
}

bool PointerSearch::searchMemory(const ScanProgress& progress) {
    graph_.firstEdges.reserve(blocks_.size() + blocks_.size() / 16);
    graph_.edges.reserve(blocks_.size() + blocks_.size() / 8);
    graph_.vtables.resize(blocks_.size());
    double allBytes = 1;
    for (const MemoryArea& area : memory_.areas())
        if (area.mayHoldPointers()) allBytes += static_cast<double>(area.residentBytes);

    const std::size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads);
    std::deque<std::future<Finds>> underWay;
    std::vector<AddressSpan> piece;
    std::uint64_t bytes = 0;
    std::uint64_t pieceStart = 0;
    const auto beginPiece = [&](std::launch policy) {
        underWay.push_back(std::async(policy, [this, runs = std::exchange(piece, {})] {
            return PieceSearch(*this, runs.front().begin).search(runs);
        }));
        pieceStart = bytes;
    };
    bool hasReadAll = true;
    const auto keepAllBut = [&](std::size_t left) {
        for (; underWay.size() > left; underWay.pop_front()) {
            const Finds finds = underWay.front().get();
            hasReadAll &= finds.hasReadAll;
            keep(finds);
        }
    };
    Cursor cursor(*this, 0);
    for (const MemoryArea& area : memory_.areas()) {
        if (!area.mayHoldPointers()) continue;
        for (std::uint64_t at = area.span.begin;
             (at = cursor.skipTo(at) & -ProcessMemory::kPageBytes) < area.span.end;) {
            const AddressSpan step{at, std::min(area.span.end, at + kPieceBytes)};
            for (const AddressSpan& run : memory_.writtenPages(area, step))
                bytes += piece.emplace_back(run).bytes();
            at = step.end;
            if (bytes - pieceStart < kPieceBytes) continue;
            beginPiece(std::launch::async);
            keepAllBut(threads);
            progress(std::min(static_cast<double>(bytes) / allBytes, 1.0));
        }
    }
    if (!piece.empty()) beginPiece(std::launch::deferred);
    keepAllBut(0);
    graph_.firstEdges.resize(blocks_.size() + 1, graph_.edges.size());
    return hasReadAll;
}

void PointerSearch::keep(const Finds& finds) {
    for (const auto& [source, edge] : finds.edges) {
        while (graph_.firstEdges.size() <= source) graph_.firstEdges.push_back(graph_.edges.size());
        graph_.edges.push_back(edge);
    }
    if (graph_.edges.size() > kNoNode / 4)
        throw ScanFailure("the heap has over a billion pointers");
    graph_.roots.insert(graph_.roots.end(), finds.roots.begin(), finds.roots.end());
    for (const auto& [node, vtable] : finds.firstWords) {
        if (vtableIndexes_.size() == kMaxVtables && !vtableIndexes_.contains(vtable)) continue;
        const auto [known, isNew] =
            vtableIndexes_.try_emplace(vtable, graph_.vtableAddresses.size());
        if (isNew) graph_.vtableAddresses.push_back(vtable);
        graph_.vtables[node] = known->second;
    }
}

// A program that asks for a block's usable size may keep pointers past the size that it asked for.
inline std::uint64_t PointerSearch::searchedEndOf(Node node) const {
    const AddressSpan& block = blocks_[node];
    if (!searchesSlack_ || (graph_.ids[node] == 0 && graph_.mappings.contains(node)))
        return block.end;
    const std::uint64_t end =
        block.begin + largestUsableSize(allocators_.familyAt(block.begin), block.bytes());
    return node + 1 < blocks_.size() ? std::min(end, blocks_[node + 1].begin) : end;
}

// Chance makes much other data look like a pointer with a tag, or like one that is not aligned. So
// those count only if they point to a block's start.
inline std::optional<Edge> PointerSearch::edgeTo(std::uint64_t value, bool isAligned) const {
    const std::uint64_t address = value & kAddressMask;
    const Node target = blocks_.find(address);
    if (target == kNoNode) return std::nullopt;
    const std::uint64_t offset = address - blocks_[target].begin;
    if ((!isAligned && offset != 0) || (address != value && offset >= kLowTagBytes))
        return std::nullopt;
    const bool isNear = offset % 8 == 0 && offset / 8 < Edge::kFarInTarget;
    return Edge{target, Edge::kFarInSource,
                isNear ? static_cast<std::uint32_t>(offset / 8) : Edge::kFarInTarget};
}

// A program may keep only the end of a block, as of a stack that grows down. Allocators other than
// glibc's have no headers, so the end of a block that fills its slot is the start of the next slot.
// That counts only for `new T[0]`, which returns the end of a block that holds the count 0.
inline std::optional<Edge> PointerSearch::edgeToEnd(std::uint64_t value,
                                                    const std::optional<Edge>& inside) const {
    const auto isGlibcs = [&] { return allocators_.familyAt(value - 1) == AllocatorFamily::Glibc; };
    if (inside && (inside->targetWord != 0 || isGlibcs())) return std::nullopt;
    const Node target = inside ? inside->target - 1 : blocks_.find(value - 1);
    if (target == kNoNode || blocks_[target].end != value) return std::nullopt;
    const std::uint64_t bytes = blocks_[target].bytes();
    const bool startsNextSlot = inside || (!isGlibcs() && bytes == sizeClassOf(bytes));
    if (startsNextSlot && (bytes != 8 || countsRead_++ > kMaxCountsRead ||
                           memory_.read<std::uint64_t>(value - 8) != 0))
        return std::nullopt;
    return Edge{target, Edge::kFarInSource, Edge::kFarInTarget};
}

void PointerSearch::addRoot(Root root, std::uint64_t value) {
    const std::optional<Edge> inside = edgeTo(value, true);
    for (const std::optional<Edge>& edge : {inside, edgeToEnd(value, inside)}) {
        if (!edge) continue;
        root.edge = *edge;
        graph_.roots.push_back(root);
    }
}

}  // namespace tidemark::server
