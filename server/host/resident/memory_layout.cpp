#include "server/host/resident/memory_layout.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "server/host/scan/loaded_binaries.hpp"
#include "server/host/scan/span_painter.hpp"

namespace tidemark::server {
namespace {

using client::AllocatorFamily;
using client::ScanFacts;
using protocol::ResidentKind;

// A smaller anonymous area after a binary's data is taken for its zero-filled variables, unchecked.
constexpr std::uint64_t kSmallVariablesBytes = std::uint64_t{256} << 10;

// The binaries that map a runtime's heap, by their file names up to ".so".
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kRuntimeHeaps{{
    {"libjvm", "JVM heap"},
    {"libnode", "V8 heap"},
    {"node", "V8 heap"},
    {"libv8", "V8 heap"},
    {"libcoreclr", ".NET heap"},
}};

std::string_view lastPartOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

AddressSpan pagesAround(std::uint64_t begin, std::uint64_t bytes) {
    constexpr std::uint64_t kPage = ProcessMemory::kPageBytes;
    return {begin / kPage * kPage, (begin + bytes + kPage - 1) / kPage * kPage};
}

class LayoutFinder {
public:
    explicit LayoutFinder(const LayoutSources& sources)
        : sources_(sources), memory_(sources.memory), facts_(sources.facts) {}

    MemoryLayout find() {
        unknown_.family = familyOfMalloc();
        if (sources_.isGo)
            unknown_ = opaqueHeap("Go heap");
        else if (facts_ == nullptr)
            unknown_ = opaqueHeap(fmt::format("heap of {}", lastPartOf(sources_.executable)));
        else if (sources_.wasAttached)
            takeUnknownForEarlierArenas();
        for (const MemoryArea& area : memory_.areas()) paintArea(area);
        if (facts_ != nullptr) {
            paintAllocatorRanges();
            paintProgramMappings();
            paintRecorders();
        }
        layout_.roles = roles_.list();
        return std::move(layout_);
    }

private:
    void paint(AddressSpan span, AreaRole role) {
        role.span = span;
        roles_.paint(role);
    }

    AreaRole roleFor(ResidentKind kind) const { return {.kind = kind, .family = unknown_.family}; }

    AreaRole opaqueHeap(const std::string& name) {
        std::vector<std::string>& names = layout_.heapNames;
        const auto heap =
            static_cast<std::uint32_t>(std::ranges::find(names, name) - names.begin());
        if (heap == names.size()) names.push_back(name);
        return {.kind = ResidentKind::OpaqueHeap, .heap = heap};
    }

    AllocatorFamily familyOfMalloc() const {
        return facts_ != nullptr ? facts_->mallocFamily : AllocatorFamily::Glibc;
    }

    // Nothing has seen what an allocator mapped before the hooks.
    void takeUnknownForEarlierArenas() {
        for (const ScanFacts::Allocator& allocator : facts_->allocators)
            if (allocator.end != 0 && allocator.isHooked)
                unknown_ = {.kind = ResidentKind::AllocatorFree, .family = allocator.family};
    }

    void paintArea(const MemoryArea& area) {
        const MemoryArea* const region =
            facts_ != nullptr ? memory_.areaAt(facts_->regionAddress) : nullptr;
        if (area.isShared) {
            if (area.name.starts_with("/memfd:tidemark ") ||
                (region != nullptr && area.inode == region->inode && area.name == region->name))
                paint(area.span, {.kind = ResidentKind::Shared, .isOwn = true});
        } else if (area.inode != 0) {
            paintFile(area);
        } else if (area.name == "[stack]") {
            paint(area.span, roleFor(ResidentKind::Stacks));
        } else if (area.name == "[heap]") {
            paint(area.span, facts_ != nullptr ? roleFor(ResidentKind::AllocatorFree) : unknown_);
        } else if (area.isAnonymous() && area.isReadable) {
            paintAnonymous(area);
        }
    }

    // The loader writes to the read-only area before a binary's data too.
    void paintFile(const MemoryArea& area) {
        if (area.fileOffset == 0) fileStart_ = &area;
        if (area.isExecutable) codeInode_ = area.inode;
        const MemoryArea* const next = memory_.areaAt(area.span.end);
        const bool precedesData =
            next != nullptr && next->inode == area.inode && next->isWritable && !area.isExecutable;
        if (lastPartOf(area.name).starts_with("libtidemark"))
            paint(area.span, {.kind = ResidentKind::Files, .isOwn = true});
        else if ((area.isWritable || precedesData) && !area.isDevice)
            paint(area.span, roleFor(area.inode == codeInode_ ? ResidentKind::Globals
                                                              : ResidentKind::Mappings));
    }

    void paintAnonymous(const MemoryArea& area) {
        const bool isStack =
            !sources_.isGo && beginsWithGlibcStack(area, memory_, sources_.mappings);
        paint(area.span, isStack ? roleFor(ResidentKind::Stacks) : unknown_);
        for (const GlibcHeap& heap : glibcHeapsIn(area, memory_, sources_.mappings))
            paint(heap.span, facts_ != nullptr ? AreaRole{.kind = ResidentKind::AllocatorFree,
                                                          .arena = heap.arena}
                                               : unknown_);
        paintZeroFilledVariables(area);
    }

    void paintZeroFilledVariables(const MemoryArea& area) {
        const MemoryArea* const data = memory_.areaAt(area.span.begin - 1);
        if (data == nullptr || !data->isWritable || data->inode == 0 || data->inode != codeInode_)
            return;
        std::uint64_t end = area.span.end;
        if (area.span.bytes() > kSmallVariablesBytes && fileStart_ != nullptr)
            if (const auto binary = binaryStartingAt(memory_, *fileStart_))
                end = std::min(end, pagesAround(binary->end, 0).end);
        AreaRole role = roleFor(ResidentKind::Globals);
        role.isOwn = lastPartOf(data->name).starts_with("libtidemark");
        paint({area.span.begin, end}, role);
    }

    void paintAllocatorRanges() {
        AreaRole heap = roleFor(ResidentKind::AllocatorFree);
        const std::span ranges(facts_->allocatorRanges);
        for (const ScanFacts::Range& range :
             ranges.first(std::min<std::size_t>(facts_->allocatorRangesUsed, ranges.size()))) {
            heap.family = range.family;
            for (const MemoryArea& area : memory_.areasIn({range.begin, range.end}))
                if (area.isAnonymous() && area.isReadable)
                    paint({std::max(range.begin, area.span.begin),
                           std::min(range.end, area.span.end)},
                          heap);
        }
    }

    AreaRole roleOfMappingsBy(std::string_view binary) {
        const std::string_view name = lastPartOf(binary);
        if (sources_.isGo && binary == sources_.executable) return unknown_;
        for (const auto& [stem, heap] : kRuntimeHeaps)
            if (name.substr(0, name.find(".so")) == stem) return opaqueHeap(std::string(heap));
        for (const ScanFacts::Allocator& allocator : facts_->allocators) {
            if (allocator.end == 0 || allocator.isHooked) continue;
            const MemoryArea* const code = memory_.areaAt(allocator.begin);
            std::error_code missing;
            if (code != nullptr && std::filesystem::equivalent(code->name, binary, missing))
                return opaqueHeap(fmt::format("{} in {}", nameOf(allocator.family), name));
        }
        return roleFor(ResidentKind::Mappings);
    }

    void paintProgramMappings() {
        std::map<std::string_view, AreaRole> byMaker;
        for (const client::ProgramMapping& mapping : sources_.mappings) {
            const auto [known, isNew] = byMaker.try_emplace(mapping.maker);
            if (isNew) known->second = roleOfMappingsBy(mapping.maker);
            paint({mapping.begin, mapping.end}, known->second);
        }
    }

    void paintRecorders() {
        const auto paintOwn = [&](const void* start, std::uint64_t bytes) {
            if (start != nullptr)
                paint(pagesAround(reinterpret_cast<std::uintptr_t>(start), bytes), {.isOwn = true});
        };
        for (const ScanFacts::Range& pages : facts_->hookPages)
            paint({pages.begin, pages.end}, {.isOwn = true});
        const client::Region& region = sources_.region;
        const std::uint32_t rings = std::min(region.ringIndexes.everUsed(), client::kMaxRings - 1);
        for (const client::Ring& ring : std::span(region.rings).subspan(1, rings)) {
            paintOwn(ring.home.load(), facts_->threadHomeBytes);
            paintOwn(ring.stackRoom.load(), ring.stackRoomBytes.load());
        }
    }

    const LayoutSources& sources_;
    const ProcessMemory& memory_;
    const ScanFacts* facts_;
    MemoryLayout layout_;
    SpanPainter<AreaRole> roles_;
    AreaRole unknown_;  // of anonymous memory that nothing else accounts for
    // Of the areas so far, the last at the start of a file, and the file of the last with code.
    const MemoryArea* fileStart_ = nullptr;
    std::uint64_t codeInode_ = 0;
};

}  // namespace

MemoryLayout findMemoryLayout(const LayoutSources& sources) { return LayoutFinder(sources).find(); }

std::string_view nameOf(AllocatorFamily family) {
    constexpr std::array kNames{"glibc", "jemalloc", "tcmalloc", "mimalloc", "an allocator"};
    return kNames.at(std::min(static_cast<std::size_t>(family), kNames.size() - 1));
}

}  // namespace tidemark::server
