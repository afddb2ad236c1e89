#include "server/host/scan/root_areas.hpp"

#include <algorithm>

#include "client/rings/scan_channel.hpp"
#include "server/host/scan/allocator_map.hpp"
#include "server/host/scan/glibc_areas.hpp"
#include "server/host/scan/loaded_binaries.hpp"
#include "server/host/scan/span_painter.hpp"

namespace tidemark::server {
namespace {

// glibc's thread descriptor lies at the top of a thread's stack, above its thread-local variables.
constexpr std::uint64_t kDescriptorAlignment = 64;
constexpr std::uint64_t kMaxDescriptorBytes = 4096;
// The top of a stack is looked for this far up, if the kernel has joined it with another mapping.
constexpr std::uint64_t kMaxStackBytes = std::uint64_t{64} << 20;

// The first words of a thread descriptor on x86-64.
struct DescriptorHead {
    std::uint64_t self;
    std::uint64_t tlsVector;
    std::uint64_t selfAgain;
    std::array<std::uint64_t, 2> others;
    std::uint64_t stackGuard;
};

// jemalloc 5 keeps its tables in blocks of whole huge pages. Each begins by describing itself.
constexpr std::uint64_t kJemallocTableStep = std::uint64_t{2} << 20;
struct JemallocTableHead {
    std::uint64_t bytes;
    std::uint64_t next;
    std::uint64_t flags;
    std::uint64_t unusedBegin;
    std::uint64_t unusedBytes;

    bool isPlausibleAt(std::uint64_t address) const {
        // The flags name the arena 4,095, which stands for none.
        constexpr std::uint64_t kNoArena = 0xFFF;
        return bytes != 0 && (bytes | next) % kJemallocTableStep == 0 &&
               (flags & kNoArena) == kNoArena && unusedBegin > address && unusedBytes < bytes &&
               unusedBegin + unusedBytes == address + bytes;
    }
};

class RootFinder {
public:
    RootFinder(const ProcessMemory& memory, const ProcessImage& image,
               const client::ScanFacts& facts, const std::vector<client::ProgramMapping>& mappings)
        : memory_(memory), image_(image), facts_(facts), mappings_(mappings) {}

    std::vector<RootArea> find(const client::Region& region, bool scansHeap) {
        for (const MemoryArea& area : memory_.areas())
            if (area.mayHoldPointers() && !isRings(area)) roots_.paint({area.span});
        if (scansHeap)
            eraseJemallocsTables();
        else
            eraseHeap();
        for (const LoadedBinary& binary : image_.binaries)
            paintIfPrograms(binary, {{binary.begin, binary.end}, RootKind::Global});
        for (const client::ScanFacts::Allocator& copy : facts_.allocators)
            if (copy.end != 0 && copy.isHooked)
                roots_.erase({copy.freeListsBegin, copy.freeListsEnd});
        eraseEndedThreads();
        for (std::uint32_t thread = 0; thread < image_.threads.size(); ++thread)
            paintThread(thread);
        eraseStackRooms(region);
        return roots_.list();
    }

private:
    // The recorder keeps deep stacks there, with pointers into fibers' stacks and Python's code.
    void eraseStackRooms(const client::Region& region) {
        const std::uint32_t rings = std::min(region.ringIndexes.everUsed(), client::kMaxRings - 1);
        for (const client::Ring& ring : std::span(region.rings).subspan(1, rings))
            if (const auto room = reinterpret_cast<std::uint64_t>(ring.stackRoom.load()))
                roots_.erase({room, room + ring.stackRoomBytes.load()});
    }

    bool isRings(const MemoryArea& area) const {
        const MemoryArea* const first = memory_.areaAt(facts_.regionAddress);
        return area.isShared && first != nullptr && area.name == first->name &&
               area.inode == first->inode;
    }

    // The allocator's variables point to its free lists, and Tidemark's to the latest blocks.
    void paintIfPrograms(const LoadedBinary& binary, const RootArea& area) {
        const bool isAllocators =
            std::ranges::any_of(facts_.allocators, [&](const client::ScanFacts::Allocator& copy) {
                return copy.end != 0 && copy.isHooked && copy.isWholeBinary &&
                       copy.begin >= binary.begin && copy.begin < binary.end;
            });
        if (isAllocators || fileNameOf(binary).starts_with("libtidemark-preload"))
            roots_.erase(area.span);
        else
            roots_.paint(area);
    }

    void eraseHeap() {
        using enum client::AllocatorFamily;
        const AllocatorMap allocators(facts_);
        for (const AllocatorMap::Range& range : allocators.ranges())
            roots_.erase({range.begin, range.end});
        const bool usesGlibc = facts_.mallocFamily == Glibc || facts_.hasHookedGlibc;
        const bool ownsBreak = !facts_.hasMovedBreak && facts_.mallocFamily != Other &&
                               (usesGlibc || facts_.mallocFamily == Tcmalloc);
        for (const MemoryArea& area : memory_.areas()) {
            if (area.name == "[heap]" && ownsBreak) roots_.erase(area.span);
            if (!usesGlibc || !area.mayHoldPointers()) continue;
            for (const GlibcHeap& heap : glibcHeapsIn(area, memory_, mappings_))
                roots_.erase(heap.span);
        }
    }

    // They point to each large block, and to the first block of each slab.
    void eraseJemallocsTables() {
        const auto isHookedJemalloc = [](const client::ScanFacts::Allocator& copy) {
            return copy.end != 0 && copy.isHooked &&
                   copy.family == client::AllocatorFamily::Jemalloc;
        };
        if (std::ranges::none_of(facts_.allocators, isHookedJemalloc)) return;
        for (const MemoryArea& area : memory_.areas()) {
            if (!area.isAnonymous() || !area.mayHoldPointers()) continue;
            for (std::uint64_t start =
                     (area.span.begin + kJemallocTableStep - 1) & -kJemallocTableStep;
                 start < area.span.end; start += kJemallocTableStep) {
                if (memory_.writtenPages(area, {start, start + ProcessMemory::kPageBytes}).empty())
                    continue;
                if (const auto head = memory_.read<JemallocTableHead>(start);
                    head.isPlausibleAt(start))
                    roots_.erase({start, start + head.bytes});
            }
        }
    }

    bool hasThreadStack(const MemoryArea& area) const {
        return area.mayHoldPointers() && beginsWithGlibcStack(area, memory_, mappings_);
    }

    // 0 if there is none.
    std::uint64_t lowestDescriptorIn(const MemoryArea& area, std::uint64_t stackGuard) const {
        const AddressSpan searched{area.span.begin,
                                   std::min(area.span.end, area.span.begin + kMaxStackBytes)};
        std::array<std::array<std::uint64_t, kDescriptorAlignment / 8>,
                   ProcessMemory::kPageBytes / kDescriptorAlignment>
            lines{};
        for (const AddressSpan& run : memory_.writtenPages(area, searched))
            for (std::uint64_t page = run.begin; page < run.end; page += sizeof lines) {
                memory_.read(page, {reinterpret_cast<std::uint8_t*>(lines.data()), sizeof lines});
                for (std::uint64_t address = page; const auto& line : lines) {
                    const auto head = reinterpret_cast<const DescriptorHead&>(line);
                    if (head.self == address && head.selfAgain == address &&
                        head.stackGuard == stackGuard)
                        return address;
                    address += kDescriptorAlignment;
                }
            }
        return 0;
    }

    // glibc keeps the stacks of threads that have ended, with all their stale pointers. Until such
    // a thread is joined, its descriptor holds its result.
    void eraseEndedThreads() {
        constexpr std::int32_t kJoined = -1;
        if (const MemoryArea* const first = memory_.areaAt(facts_.mainFrameTop);
            first != nullptr && first->name == "[stack]" &&
            std::ranges::count(image_.threads, image_.process.pid, &StoppedThread::id) == 0)
            roots_.erase({first->span.begin, facts_.mainFrameTop});
        const auto stackGuard =
            memory_.read<DescriptorHead>(image_.threads[0].threadPointer).stackGuard;
        for (const MemoryArea& area : memory_.areas()) {
            const auto runsHere = [&](const StoppedThread& thread) {
                return area.span.contains(thread.threadPointer);
            };
            if (facts_.threadIdOffset == 0 || !hasThreadStack(area) ||
                std::ranges::any_of(image_.threads, runsHere))
                continue;
            const std::uint64_t descriptor = lowestDescriptorIn(area, stackGuard);
            if (descriptor == 0) continue;
            const auto id = memory_.read<std::int32_t>(descriptor + facts_.threadIdOffset);
            if (id <= 0) roots_.erase({area.span.begin, descriptor});
            // pthread_create puts its argument there before the id, if it uses the stack again.
            if (id == kJoined && std::ranges::all_of(image_.threads, &StoppedThread::hasMadeCall))
                roots_.erase({descriptor + sizeof(DescriptorHead), pageEnd(descriptor)});
        }
    }

    static std::uint64_t pageEnd(std::uint64_t address) {
        return (address | (ProcessMemory::kPageBytes - 1)) + 1;
    }

    void paintThread(std::uint32_t index) {
        const StoppedThread& thread = image_.threads[index];
        paintStack(index);
        for (const LoadedBinary& binary : image_.binaries) {
            const std::uint64_t variables = thread.threadPointer - binary.tlsOffset;
            paintIfPrograms(
                binary, {{variables, variables + binary.tlsBytes}, RootKind::ThreadLocal, index});
        }
        // It holds the values of pthread_setspecific, and leads to the variables of plug-ins.
        roots_.paint({{thread.threadPointer, std::min(pageEnd(thread.threadPointer),
                                                      thread.threadPointer + kMaxDescriptorBytes)},
                      RootKind::ThreadLocal,
                      index});
        if (const auto home =
                memory_.read<std::uint64_t>(thread.threadPointer + facts_.threadHomeOffset))
            roots_.erase({home, home + facts_.threadHomeBytes});
    }

    // A thread may be running on a coroutine's stack, and then all of its own stays a root.
    void paintStack(std::uint32_t index) {
        const StoppedThread& thread = image_.threads[index];
        const std::uint64_t pointer = thread.registers[client::ThreadPosition::kStackPointer];
        const MemoryArea* const area = memory_.areaAt(pointer);
        if (area == nullptr) return;
        const bool isFirst = area->name == "[stack]";
        if (!isFirst && !(hasThreadStack(*area) && pointer < thread.threadPointer &&
                          area->span.contains(thread.threadPointer)))
            return;
        const std::uint64_t bottom = pointer - (thread.hasMadeCall ? 0 : kRedZoneBytes);
        const AddressSpan unused{area->span.begin, std::max(area->span.begin, bottom)};
        const auto runsBelow = [&](const StoppedThread& other) {
            return unused.contains(other.threadPointer);
        };
        if (!facts_.nestsStacks && std::ranges::none_of(image_.threads, runsBelow))
            roots_.erase(unused);
        roots_.paint(
            {{bottom, isFirst ? area->span.end : thread.threadPointer}, RootKind::Stack, index});
    }

    const ProcessMemory& memory_;
    const ProcessImage& image_;
    const client::ScanFacts& facts_;
    const std::vector<client::ProgramMapping>& mappings_;
    SpanPainter<RootArea> roots_;
};

}  // namespace

std::vector<RootArea> findRootAreas(const ProcessMemory& memory, const ProcessImage& image,
                                    const client::ScanFacts& facts, const client::Region& region,
                                    const std::vector<client::ProgramMapping>& mappings,
                                    bool scansHeap) {
    return RootFinder(memory, image, facts, mappings).find(region, scansHeap);
}

}  // namespace tidemark::server
