// The ranges that a preloaded program has mapped. Private anonymous ones are blocks of the pool
// `mmap`, and shared memory is blocks of the pool `shared`. Other files are only added up.
//
// A mapping is one block, whose size is that of its pages in use. It begins with none, and is
// continued with another size when the hooks or the PageWatcher tell of a change.
#pragma once

#include <functional>

#include "client/collector/heap_state.hpp"
#include "client/collector/page_watcher.hpp"
#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

class Mappings {
public:
    // Null if the thread has ended.
    using FindThread = std::function<AppThread*(Index thread)>;

    // `pid` is 0 for a process that has no hooks.
    Mappings(std::uint32_t pid, BlocksByAddress& liveSet, Dictionary& dictionary,
             StreamWriter& stream, FindThread findThread);

    // For the records from Map to Fork.
    void read(AppThread& thread, const Record& record, protocol::Time time);

    // Null while there are no pages to look at.
    PageWatcher* watcher() { return watchedRanges_ != 0 && canSeePages() ? &watcher_ : nullptr; }
    // Enters what the watcher has found, but for pages that records have told of since.
    void enterFindings(protocol::Time time);

    protocol::Time lastCallTime() const { return lastCallTime_; }
    protocol::Time lastForkTime() const { return lastForkTime_; }
    std::uint64_t fileBytes() const { return fileBytes_; }
    // What is mapped with no file behind it, and is not in use.
    std::uint64_t reservedBytes() const { return anonymousBytes_ - usedAnonymousBytes_; }
    std::uint64_t lazilyFreedBytes() const { return memory_.lazilyFreed.bytesIn(PageSet::kAll); }
    // The accessible private anonymous mappings, by address.
    std::vector<ProgramMapping> list() const { return list(false); }
    std::vector<ProgramMapping> listWithShared() const { return list(true); }
    void markInUse() const;

private:
    // A call of the program's.
    struct Call {
        protocol::Time time;
        AppThread& thread;
        Index stack;
    };
    // What a thread's mremap has found, before the call.
    struct Remap {
        PageSpan span;
        MappedRange first;
        std::vector<PageSpan> inUse;
        std::uint64_t lastSerial;
    };

    bool canSeePages() const { return watcher_.canSeePages(); }
    std::vector<ProgramMapping> list(bool withShared) const;

    // ---- Calls ----
    MappedRange rangeFor(const Call& call, PageSpan span, MappingFlags flags, Index label);
    void shareObject(MappedRange& range, const SharedPayload& identity);
    void map(const Call& call, MappedRange range, std::span<const PageSpan> inUse = {});
    // It leaves alone what was mapped after the range with `lastSerial`.
    void unmap(const Call& call, PageSpan span, std::uint64_t lastSerial = UINT64_MAX);
    void detach(const Call& call, std::uint64_t address);
    void protect(const Call& call, PageSpan span, bool isAccessible);
    void release(const Call& call, PageSpan span, ReleaseKind kind);
    void beginRemap(const Call& call, PageSpan span);
    void endRemap(const Call& call, PageSpan span, MappingFlags flags);

    // ---- Ranges ----
    std::vector<MappedRange*> rangesIn(PageSpan span);
    MappedRange& remember(MappedRange range);
    MappedRange forget(const MappedRange& range);
    // The parts of `range` before, in and after `span`. Some may be empty.
    std::array<MappedRange, 3> split(const MappedRange& range, PageSpan span) const;
    void replace(const Call& call, const MappedRange& range, std::span<MappedRange> parts);
    void markCarved(PageSpan span);
    void beginCounting(protocol::Time time, MappedRange& range);

    // ---- Pages ----
    void gain(MappedRange& range, PageSpan span);
    void lose(MappedRange& range, PageSpan span);
    void changeUsedBytes(MappedRange& range, std::uint64_t change);
    template <class Visit>
    void forEachView(const MappedRange& range, PageSpan span, Visit visit);
    void dropFindings(PageSpan span);

    // ---- Blocks ----
    // `caller` is the thread that has caused the change, if that is known.
    BlockEvent eventFor(protocol::Time time, const MappedRange& range, const AppThread* caller);
    void updateBlocks(protocol::Time time, AppThread* caller);
    void updateBlock(protocol::Time time, MappedRange& range, AppThread* caller);

    BlocksByAddress& liveSet_;
    Dictionary& dictionary_;
    StreamWriter& stream_;
    FindThread findThread_;
    // By device and inode. It outlives the ranges, each of which may remove its object from here.
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<SharedObject>> objects_;
    MappedMemory memory_;
    PageWatcher watcher_;
    PageSet doubles_;  // in use, but they count for another view of the same shared memory
    std::map<protocol::Id, Remap> remaps_;  // by thread
    std::vector<std::uint64_t> changed_;    // an address in each range whose block may be outdated
    AppThread standIn_;                     // so that the live set counts nothing in zones
    protocol::Time lastCallTime_ = 0;
    protocol::Time lastForkTime_ = 0;
    std::uint64_t serial_ = 0;
    std::uint64_t watchedRanges_ = 0;
    std::uint64_t fileBytes_ = 0;
    std::uint64_t anonymousBytes_ = 0;
    std::uint64_t usedAnonymousBytes_ = 0;
    bool hasToldOfBlindness_ = false;
};

}  // namespace tidemark::client
