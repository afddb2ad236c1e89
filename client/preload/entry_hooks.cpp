#include "client/preload/entry_hooks.hpp"

#include <tidemark/backend.h>
#include <bit>
#include <cstring>

#include "client/preload/attachment.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/malloc_hooks.hpp"
#include "client/preload/new_blocks.hpp"
#include "client/preload/scan_facts.hpp"

namespace tidemark::client {
namespace {

using Word = std::uintptr_t;

void* blockAt(Word address) { return reinterpret_cast<void*>(address); }

// All of its methods are inlined into the handler, whose caller is the call site.
class HookedCall {
public:
    [[gnu::always_inline]] HookedCall(const EntryPoint& entry, const std::array<Word, 7>& words)
        : entry_(entry), words_(words) {}

    template <CallKind Kind>
    [[gnu::always_inline]] Word handle() const {
        using enum CallKind;
        if constexpr (Kind == Allocate || Kind == AllocateZeroed) return allocate(Kind == Allocate);
        if constexpr (Kind == AllocateInto) return allocateInto();
        if constexpr (Kind == New) return allocateOrThrow();
        if constexpr (Kind == CopyText) return copyText();
        if constexpr (Kind == Free) return release();
        if constexpr (Kind == DestroyHeap) return destroyHeap();
        if constexpr (Kind == MapArena) return mapArena();
        if constexpr (Kind == Upkeep) return forward();
        if constexpr (Kind == HasAllocated) return noteAllocation();
        if constexpr (Kind == WillFree) return noteFree();
        if constexpr (Kind == HasExpanded) return noteExpansion();
        return resize<Kind>();
    }

private:
    [[gnu::always_inline]] Word forward(bool mayCallProgram = false) const {
        const InsideAllocator inside(thisCall(), entry_.allocator, mayCallProgram);
        return reinterpret_cast<Word (*)(Word, Word, Word, Word, Word, Word)>(entry_.original)(
            words_[0], words_[1], words_[2], words_[3], words_[4], words_[5]);
    }

    [[gnu::always_inline]] std::size_t size() const {
        std::size_t bytes = 0;
        return __builtin_mul_overflow(words_[entry_.shape.size], words_[entry_.shape.count], &bytes)
                   ? SIZE_MAX
                   : bytes;
    }

    [[gnu::always_inline]] Word allocate(bool mayHoldPointers) const {
        if (!mayHoldPointers) noteIfFromLoader(__builtin_return_address(0));
        void* const block = blockAt(forward());
        if (mayHoldPointers) clearAskedBytes(block, size());
        return reinterpret_cast<Word>(recorded(block, size()));
    }

    [[gnu::always_inline]] Word allocateInto() const {
        const Word result = forward();
        const auto error = static_cast<int>(result);
        void* const block = error == 0 ? *static_cast<void**>(blockAt(words_[0])) : nullptr;
        clearAskedBytes(block, size());
        if (error != EINVAL) recorded(block, size());
        return result;
    }

    // An exception leaves the thread marked as inside the call, until its next call finds out.
    [[gnu::always_inline]] Word allocateOrThrow() const {
        lastBlock = nullptr;
        void* const block = blockAt(forward(true));
        if (block == nullptr || block != lastBlock) {
            clearAskedBytes(block, size());
            recorded(block, size());
        }
        return reinterpret_cast<Word>(block);
    }

    [[gnu::always_inline]] Word copyText() const {
        auto* const text = static_cast<char*>(blockAt(forward()));
        if (text != nullptr) recorded(text, std::strlen(text) + 1);
        return reinterpret_cast<Word>(text);
    }

    // An allocator also passes its own blocks to its free function, as when a thread has ended.
    // But in an attached process, the rest of the C library comes here with the program's blocks.
    [[gnu::always_inline]] Word release() const {
        const void* const block = blockAt(words_[entry_.shape.block]);
        const bool isFromAllocator = AddressRange{entry_.codeBegin, entry_.codeEnd}.contains(
            reinterpret_cast<Word>(__builtin_return_address(0)));
        if (!isFromAllocator && !entry_.isLate) [[likely]]
            recordFree(block);
        else if (!isFromAllocator || threadHome != nullptr ||
                 redirectedLibc.contains(entry_.codeBegin))
            recordFreeIfLive(block);
        return forward();
    }

    template <CallKind Kind>
    [[gnu::always_inline]] Word resize() const {
        using enum CallKind;
        void* const given = blockAt(words_[entry_.shape.block]);
        if (Kind == ResizeInto && given == nullptr) return forward();
        void* const block = Kind == ResizeInto ? *static_cast<void**>(given) : given;
        resizedBlock = block;
        const bool begun = beginResize(block, entry_.isLate);
        const Word result = forward();
        void* resized = blockAt(result);
        std::size_t bytes = Kind == ExpandUpTo ? words_[entry_.shape.size] : size();
        if (Kind == ResizeInto)
            resized = static_cast<int>(result) == 0 ? *static_cast<void**>(given) : nullptr;
        if (Kind == ExpandUpTo) {
            scanFacts.usesSlack = true;
            resized = result >= bytes ? block : nullptr;
            if (resized != nullptr) bytes += std::min(result - bytes, words_[entry_.shape.count]);
        }
        constexpr bool kIsInPlace = Kind == Expand || Kind == ExpandUpTo;
        const bool isKept = kIsInPlace || (Kind != ResizeOrFree && bytes != 0);
        endResize(block, begun, resized, isKept);
        // A block that cannot grow in place is no sign that memory has run out.
        if (resized != nullptr || !kIsInPlace) recorded(resized, bytes);
        resizedBlock = nullptr;
        return result;
    }

    // mimalloc tells where each slot begins, and an aligned block may begin further in.
    static bool releaseSlot(const void* /*heap*/, const void* /*area*/, Word slot,
                            std::size_t bytes, void* /*unused*/) {
        for (Word block = slot; block != 0 && block - slot < bytes; block += block & -block)
            recordFreeIfLive(blockAt(block));
        return true;
    }

    [[gnu::always_inline]] Word destroyHeap() const {
        using Visit = bool (*)(Word, bool, decltype(&releaseSlot), void*);
        if (entry_.visitBlocks == 0) {
            if (!std::exchange(scanFacts.hasUnseenFrees, true))
                tidemark_notice_missed(tidemark_text_of(
                    "The frees of mi_heap_destroy were not recorded, because the linker has left "
                    "out "
                    "mi_heap_visit_blocks. Link with -Wl,-u,mi_heap_visit_blocks."));
        } else if (words_[0] != 0) {
            reinterpret_cast<Visit>(entry_.visitBlocks)(words_[0], true, releaseSlot, nullptr);
        }
        return forward();
    }

    // tcmalloc brings an mmap and an sbrk of its own, which in an executable precede the hooks.
    [[gnu::always_inline]] Word mapArena() const {
        const Word begin = forward();
        const Word bytes = words_[1] != 0 ? *static_cast<Word*>(blockAt(words_[1])) : words_[0];
        if (begin != 0 && entry_.allocator != kBehindMalloc)
            noteAllocatorMapped({begin, begin + bytes}, AllocatorFamily::Tcmalloc);
        return begin;
    }

    // The arguments are the function that the program has called, the block, the function's
    // result, and the function's own arguments.
    [[gnu::always_inline]] Word noteAllocation() const {
        enum Called { Malloc, PosixMemalign, AlignedAlloc, Calloc, Memalign, Valloc, Mallocx };
        const auto called = static_cast<int>(words_[0]);
        const auto* const arguments = static_cast<const Word*>(blockAt(words_[3]));
        const bool isSizeFirst = called == Malloc || called == Valloc || called == Mallocx;
        std::size_t bytes = arguments[isSizeFirst ? 0 : called == PosixMemalign ? 2 : 1];
        if (called == Calloc && __builtin_mul_overflow(bytes, arguments[0], &bytes))
            bytes = SIZE_MAX;
        // Its functions that tell a block's real size are inlined too.
        if (!scanFacts.usesSlack) scanFacts.usesSlack = true;
        // The rest are realloc and rallocx, which may have filled the block.
        if (called <= Mallocx && called != Calloc) clearAskedBytes(blockAt(words_[1]), bytes);
        recorded(blockAt(words_[1]), bytes);
        return forward();
    }

    [[gnu::always_inline]] Word noteFree() const {
        recordFree(blockAt(words_[1]));
        return forward();
    }

    // The arguments are as above, with the old and the new usable size after the block.
    [[gnu::always_inline]] Word noteExpansion() const {
        constexpr int kXallocx = 2;
        void* const block = blockAt(words_[1]);
        const auto* const arguments = static_cast<const Word*>(blockAt(words_[5]));
        const Word extra = static_cast<int>(words_[0]) == kXallocx ? arguments[2] : 0;
        if (const Word usable = words_[3]; usable >= arguments[1]) {
            endResize(block, beginResize(block), block, true);
            recorded(block, arguments[1] + std::min(usable - arguments[1], extra));
        }
        return forward();
    }

    const EntryPoint& entry_;
    const std::array<Word, 7>& words_;
};

// The entry comes as a double, since the function's arguments may fill all integer registers.
template <CallKind Kind>
Word onEntry(Word first, Word second, Word third, Word fourth, Word fifth, Word sixth,
             double entryBits) {
    const EntryPoint& entry = *std::bit_cast<const EntryPoint*>(entryBits);
    if (Kind != CallKind::MapArena &&
        insideAllocatorNow.encloses(entry.allocator, {entry.codeBegin, entry.codeEnd}))
        return reinterpret_cast<Word (*)(Word, Word, Word, Word, Word, Word)>(entry.original)(
            first, second, third, fourth, fifth, sixth);
    const std::array<Word, 7> words{first, second, third, fourth, fifth, sixth, 1};
    return HookedCall(entry, words).handle<Kind>();
}

}  // namespace

std::array<std::uint64_t, kHandledCallKinds> entryHandlers() {
    return []<std::size_t... Kinds>(std::index_sequence<Kinds...>) {
        return std::array{reinterpret_cast<std::uint64_t>(onEntry<CallKind{Kinds}>)...};
    }
    (std::make_index_sequence<kHandledCallKinds>());
}

}  // namespace tidemark::client
