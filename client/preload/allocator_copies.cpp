#include "client/preload/allocator_copies.hpp"

#include <gnu/libc-version.h>
#include <link.h>
#include <sys/mman.h>
#include <tidemark/backend.h>
#include <unistd.h>
#include <cstring>

#include "client/preload/attachment.hpp"
#include "client/preload/entry_hooks.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/malloc_hooks.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/preload/trampoline.hpp"
#include "client/recorder/connection.hpp"
#include "client/rings/collector_wait.hpp"
#include "client/stacks/peek.hpp"
#include "client/system/pages.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kMaxCopies = std::tuple_size_v<decltype(ScanFacts::allocators)>;
constexpr AllocatorNumber kGlibcNumber = kMaxCopies + 1;

// What goes with each entry of ScanFacts::allocators. The allocator's number is its place plus 1.
struct KnownCopy {
    HookChannel::Binary binary;
    AddressRange pages;
    HookChannel::Copy found;
    std::uint32_t jumpDistance;  // of its first jump
    std::atomic<bool> hasTold;
};
constinit std::array<KnownCopy, kMaxCopies> knownCopies{};
constinit std::atomic<std::size_t> copiesEverKnown = 0;

// In an attached process, the pages of hooks stay once the hooks are taken out, because a thread
// may still be in them. The next recording uses them again.
struct KeptPages {
    HookChannel::Binary binary;
    HookChannel::Question question;
    std::uint32_t copy;
    AddressRange pages;
};
constinit std::array<KeptPages, 2 * kMaxCopies> keptPages{};

AddressRange codeOf(const ScanFacts::Allocator& allocator) {
    return {allocator.begin, allocator.end};
}

bool brings(const HookChannel::Copy& copy, std::uintptr_t malloc) {
    return copy.malloc == malloc || codeOf(copy.allocator).contains(malloc);
}

std::uintptr_t nextMalloc() { return reinterpret_cast<std::uintptr_t>(next().malloc); }

bool isInspected(const LoadedModule& binary) {
    if (const Family* const family = sharedFamily(); family && family->isPlain(binary.identity))
        return true;
    for (std::size_t index = 0; index < copiesEverKnown; ++index)
        if (scanFacts.allocators[index].end != 0 && knownCopies[index].binary.begin == binary.begin)
            return true;
    return false;
}

// Returns its place in the tables.
std::optional<std::size_t> copyAt(std::uintptr_t address, bool isHooked) {
    for (std::size_t index = 0; index < copiesEverKnown; ++index)
        if (const ScanFacts::Allocator& copy = scanFacts.allocators[index];
            copy.end != 0 && copy.isHooked == isHooked && codeOf(copy).contains(address))
            return index;
    return std::nullopt;
}

void tellOfUnhooked(std::size_t index) {
    scanFacts.hasUnhookedArenas = true;
    KnownCopy& known = knownCopies[index];
    if (known.hasTold) return;
    // It stays untold if Tidemark's own code has called the allocator.
    record([&](ThreadRecorder& thread) {
        if (known.hasTold.exchange(true)) return;
        thread.ring().write({.first = 1,
                             .text = thread.textSlot(known.found.notice.data()),
                             .kind = RecordKind::Notice});
    });
}

// Has the channel for as long as it lives.
class HookRequests {
public:
    explicit HookRequests(Region& region) : region_(region) {
        const auto takes = [this](std::uint32_t stage) {
            std::uint64_t none = 0;
            return stage == HookChannel::Idle &&
                   channel_.owner.compare_exchange_strong(
                       none, reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()));
        };
        isOwner_ = awaitCollector(region, channel_.stage, takes, kNapsForHooks) == 0;
    }
    HookRequests(const HookRequests&) = delete;
    ~HookRequests() {
        if (isOwner_) channel_.owner.store(0);
    }

    // Returns false if there was no answer.
    bool hookCopiesIn(const LoadedModule& binary, bool isLate) {
        if (isOwner_ && isInspected(binary)) return true;
        if (!find(HookChannel::Question::FindCopies, binary)) return false;
        if (channel_.copiesFound == 0) sharedFamily()->notePlain(binary.identity);
        for (std::uint32_t copy = 0; copy < channel_.copiesFound; ++copy) adopt(copy, isLate);
        return true;
    }

    // Returns why it could not, if the answer has told.
    std::string_view hookGlibc(bool isLate) {
        const auto libc = findModule(reinterpret_cast<std::uintptr_t>(gnu_get_libc_version()));
        if (scanFacts.hasHookedGlibc || !libc || !find(HookChannel::Question::FindGlibc, *libc) ||
            channel_.copiesFound == 0)
            return {};
        const bool isBehindMalloc = AddressRange{libc->begin, libc->end}.contains(nextMalloc());
        stopCallingGlibcDirectly();
        const AddressRange pages = hook({.allocator = isBehindMalloc ? kBehindMalloc : kGlibcNumber,
                                         .isLate = isLate,
                                         .mayBeRunning = true});
        scanFacts.hasHookedGlibc = pages.end != 0;
        if (isBehindMalloc) scanFacts.hasHookedMalloc = scanFacts.hasHookedGlibc;
        return channel_.copies[0].notice.data();
    }

    void redirect(const LoadedModule& binary, const Redirections& redirections) {
        if (find(HookChannel::Question::FindRedirected, binary) && channel_.copiesFound != 0 &&
            hook({.mayBeRunning = true, .redirections = redirections}).end == 0)
            tidemark_notice_missed(tidemark_text_of(channel_.copies[0].notice.data()));
    }

    // A binary that is opened again may lie where it lay before, but has its first code back.
    void forgetUnloaded() const {
        for (std::size_t index = 0; isOwner_ && index < copiesEverKnown; ++index) {
            const KnownCopy& known = knownCopies[index];
            if (scanFacts.allocators[index].end == 0) continue;
            const auto binary = findModule(known.binary.begin);
            if (binary && binary->begin == known.binary.begin &&
                binary->identity == known.binary.identity &&
                (known.pages.end == 0 ||
                 peek<std::uint32_t>(known.found.firstJump + 1) == known.jumpDistance))
                continue;
            scanFacts.allocators[index].end = 0;
            giveBack(known.pages);
        }
    }

private:
    static constexpr int kNapsForHooks = 30;

    bool ask(HookChannel::Question question) {
        if (!isOwner_ || channel_.stage.load() != HookChannel::Idle) return false;
        channel_.question = question;
        channel_.stage.store(HookChannel::Asked);
        region_.wakeCollector();
        const auto isAnswered = [](std::uint32_t stage) { return stage == HookChannel::Idle; };
        if (awaitCollector(region_, channel_.stage, isAnswered, kNapsForHooks) == 0) return true;
        std::uint32_t stage = HookChannel::Asked;
        channel_.stage.compare_exchange_strong(stage, HookChannel::Idle);
        return stage == HookChannel::Idle;
    }

    bool find(HookChannel::Question question, const LoadedModule& binary) {
        if (isOwner_) channel_.binary = {binary.begin, binary.bias, binary.identity};
        found_ = question;
        return ask(question);
    }

    static void replaceHookPages(AddressRange before, AddressRange after) {
        auto* const entry =
            std::ranges::find(scanFacts.hookPages, before.end, &ScanFacts::Range::end);
        if (entry != scanFacts.hookPages.end()) *entry = {after.begin, after.end, {}};
    }

    void giveBack(AddressRange pages) const {
        if (pages.end == 0 || patchJournal() != nullptr) return;
        unmapPages(reinterpret_cast<void*>(pages.begin), pages.end - pages.begin);
        region_.recorderBytes.fetch_sub(pages.end - pages.begin);
        replaceHookPages(pages, {});
    }

    std::uintptr_t pagesFor(std::uint32_t place) const {
        const HookChannel::Binary& binary = channel_.binary;
        const HookChannel::Copy& copy = channel_.copies[place];
        const auto map = [&] {
            return mapCodeNear(binary.begin, copy.allocator.end, copy.hookBytes);
        };
        if (patchJournal() == nullptr) return map();
        for (KeptPages& kept : keptPages) {
            if (kept.pages.begin == 0) {
                const std::uintptr_t begin = map();
                kept = {binary, found_, place, {begin, begin + copy.hookBytes}};
                return begin;
            }
            if (kept.binary.begin == binary.begin && kept.binary.identity == binary.identity &&
                kept.question == found_ && kept.copy == place &&
                kept.pages.end - kept.pages.begin == copy.hookBytes)
                return kept.pages.begin;
        }
        return map();
    }

    // Returns the pages of the hooks, or none.
    AddressRange hook(HookChannel::Order order) {
        const HookChannel::Copy& copy = channel_.copies[order.copy];
        if (copy.hookBytes == 0) return {};
        order.pages = pagesFor(order.copy);
        order.journal = reinterpret_cast<std::uintptr_t>(patchJournal());
        order.hasShadowStack = hasShadowStack();
        order.handlers = entryHandlers();
        order.insideOffset = reinterpret_cast<char*>(&insideAllocatorNow) -
                             static_cast<char*>(__builtin_thread_pointer());
        order.usesSlack = reinterpret_cast<std::uintptr_t>(&scanFacts.usesSlack);
        channel_.order = order;
        const AddressRange pages{order.pages, order.pages != 0 ? order.pages + copy.hookBytes : 0};
        region_.recorderBytes.fetch_add(pages.end - pages.begin);
        replaceHookPages({}, pages);
        // Without an answer the pages stay, since the hooks may yet be written.
        if (!ask(HookChannel::Question::Hook)) return {};
        if (copy.firstJump != 0) return pages;
        giveBack(pages);
        return {};
    }

    void adopt(std::uint32_t place, bool isLate) {
        const HookChannel::Copy& copy = channel_.copies[place];
        const std::size_t index =
            std::ranges::find(scanFacts.allocators, 0, &ScanFacts::Allocator::end) -
            scanFacts.allocators.begin();
        if (index == kMaxCopies)
            return tidemark_notice_missed(tidemark_text_of(
                "The program has too many copies of allocators, so the blocks of some were not "
                "recorded."));
        const bool isBehindMalloc = brings(copy, nextMalloc());
        KnownCopy& known = knownCopies[index];
        known.binary = channel_.binary;
        known.pages = hook(
            {.copy = place,
             .allocator = isBehindMalloc ? kBehindMalloc : static_cast<AllocatorNumber>(index + 1),
             .isLate = isLate,
             .mayBeRunning = isLate});
        const bool hasHooks = known.pages.end != 0;
        known.found = copy;
        if (hasHooks) known.jumpDistance = peek<std::uint32_t>(known.found.firstJump + 1);
        known.hasTold = false;

        ScanFacts::Allocator allocator = copy.allocator;
        allocator.isHooked = hasHooks || isBehindMalloc;
        if (isBehindMalloc) {
            // In a stripped library that holds more, nothing tells its mappings from the others.
            if (!hasHooks && !allocator.isWholeBinary) allocator.family = AllocatorFamily::Other;
            scanFacts.hasHookedMalloc = hasHooks;
            mallocCode = codeOf(allocator);
            noteFamilyOfMalloc(allocator.family);
        }
        scanFacts.hasLateHooks |= hasHooks && isLate;
        scanFacts.allocators[index] = allocator;
        copiesEverKnown = std::max(copiesEverKnown.load(), index + 1);
    }

    const ErrnoGuard keepErrno_;
    const SignalsBlocked blocked_;
    Region& region_;
    HookChannel& channel_ = region_.hooks;
    bool isOwner_ = false;
    HookChannel::Question found_{};  // the question that found the copies in the channel
};

bool canAsk(const Region* region) {
    return region != nullptr && !region->closed.load() && !isChildOfVfork();
}

// A binary that was linked without the usual start-up code is first met when it maps memory.
void hookIfMissed(std::uintptr_t address) {
    const auto binary = findModule(address);
    if (!binary || isInspected(*binary)) return;
    if (openedRegion() == nullptr) record([](ThreadRecorder& /*opensRegion*/) {});
    if (Region* const region = openedRegion(); canAsk(region))
        HookRequests(*region).hookCopiesIn(*binary, true);
}

// Goes through the loader's list. Its lock is not held during a request, or a child that another
// thread forks meanwhile could never take it.
struct BinarySearch {
    // Returns whether it has found one more.
    bool findUninspected() {
        place = 0;
        const auto visit = [](dl_phdr_info* loaded, std::size_t /*size*/, void* self) {
            return static_cast<int>(static_cast<BinarySearch*>(self)->stopsAt(*loaded));
        };
        return dl_iterate_phdr(visit, this) != 0;
    }

    bool stopsAt(const dl_phdr_info& loaded) {
        const std::span segments(loaded.dlpi_phdr, loaded.dlpi_phnum);
        const auto first = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type);
        if (++place <= passed || first == segments.end()) return false;
        passed = place;
        // It is not found while another thread is still loading it.
        const auto binary = findModule(loaded.dlpi_addr + first->p_vaddr);
        isComplete &= binary.has_value();
        if (binary) found = *binary;
        return binary && !isInspected(found);
    }

    LoadedModule found;
    std::size_t place = 0;
    std::size_t passed = 0;
    bool isComplete = true;
};

}  // namespace

void hookNewBinaries() {
    static constinit std::atomic<std::uint64_t> loadsSeen = 0;
    const ErrnoGuard keepErrno;
    // Until the C library has set itself up, there is no environment to find the collector in.
    Region* const region = environ != nullptr || loadsSeen != 0 ? processRegion() : nullptr;
    if (region == nullptr) return;
    std::uint64_t loads = 0;
    dl_iterate_phdr(
        [](dl_phdr_info* loaded, std::size_t /*size*/, void* count) {
            *static_cast<std::uint64_t*>(count) = loaded->dlpi_adds;
            return 1;
        },
        &loads);
    if (loads == loadsSeen) return;
    if (loadsSeen != 0 && copiesEverKnown != 0 && canAsk(region))
        HookRequests(*region).forgetUnloaded();
    BinarySearch search;
    while (search.findUninspected())
        if (!canAsk(region) || !HookRequests(*region).hookCopiesIn(search.found, false)) return;
    if (search.isComplete) loadsSeen = loads;
}

std::string_view hookRunningProcess(const BinariesToHook& binaries,
                                    const Redirections& redirections) {
    scanFacts.hasLateHooks = true;
    const std::string_view notice = HookRequests(*openedRegion()).hookGlibc(true);
    if (!scanFacts.hasHookedGlibc)
        return notice.empty() ? "the C library's malloc could not be hooked" : notice;
    hookRunningBinaries(binaries, redirections);
    // This comes last, so that the allocators' own mappings are known for what they are.
    if (const auto libc = findModule(redirectedLibc.begin))
        HookRequests(*openedRegion()).redirect(*libc, redirections);
    return {};
}

void hookRunningBinaries(const BinariesToHook& binaries, const Redirections& redirections) {
    Region* const region = openedRegion();
    if (!canAsk(region)) return;
    HookRequests requests(*region);
    requests.forgetUnloaded();
    for (const std::uint64_t address : binaries)
        if (const auto binary = findModule(address)) {
            requests.hookCopiesIn(*binary, true);
            requests.redirect(*binary, redirections);
        }
    for (std::size_t index = 0; index < copiesEverKnown; ++index)
        if (scanFacts.allocators[index].end != 0 && !scanFacts.allocators[index].isHooked)
            tellOfUnhooked(index);
}

void forgetAllocators() {
    copiesEverKnown = 0;
    scanFacts.allocators = {};
    scanFacts.allocatorRangesUsed = 0;
    scanFacts.hasLostAllocatorRanges = false;
    scanFacts.hasHookedMalloc = scanFacts.hasHookedGlibc = false;
    scanFacts.hasUnseenFrees = scanFacts.hasUnhookedArenas = false;
}

// An allocator's background threads and its upkeep call from outside any hook.
std::optional<AllocatorFamily> callingAllocator(const CallSite& from) {
    if (const std::optional<AllocatorNumber> inside = insideAllocatorNow.allocator()) {
        if (*inside == kBehindMalloc) return scanFacts.mallocFamily;
        return *inside == kGlibcNumber ? AllocatorFamily::Glibc
                                       : scanFacts.allocators[*inside - 1].family;
    }
    hookIfMissed(from.returnAddress);
    if (const auto hooked = copyAt(from.returnAddress, true))
        return scanFacts.allocators[*hooked].family;
    if (mallocCode.end == 0 && ElfImage::mappingAt(nextMalloc()).contains(from.returnAddress))
        return scanFacts.mallocFamily;
    return std::nullopt;
}

ArenaOwner::ArenaOwner(const CallSite& from) {
    const std::optional<std::size_t> unhooked = copyAt(from.returnAddress, false);
    if (!unhooked) return;
    tellOfUnhooked(*unhooked);
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.text = thread.textSlot(knownCopies[*unhooked].found.arenaName.data()),
                             .kind = RecordKind::OwnerBegin});
        hasBegun_ = true;
    });
}

ArenaOwner::~ArenaOwner() {
    if (hasBegun_)
        record([](ThreadRecorder& thread) { thread.ring().write({.kind = RecordKind::OwnerEnd}); });
}

bool hasUnknownMalloc() {
    void* const used = dlsym(RTLD_DEFAULT, "malloc");
    const auto address = reinterpret_cast<std::uintptr_t>(used);
    if (isOwnCode(address)) return false;
    for (std::size_t index = 0; index < copiesEverKnown; ++index) {
        const ScanFacts::Allocator& copy = scanFacts.allocators[index];
        if (copy.end == 0 || !brings(knownCopies[index].found, address)) continue;
        if (!copy.isHooked) tellOfUnhooked(index);
        return false;
    }
    // An executable that only takes malloc's address has a stub of that name.
    Dl_info binary{};
    void* symbol = nullptr;
    return dladdr1(used, &binary, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
           static_cast<const Elf64_Sym*>(symbol)->st_shndx != SHN_UNDEF;
}

void forgetAllocatorNotices() {
    for (KnownCopy& known : std::span(knownCopies).first(copiesEverKnown)) known.hasTold = false;
}

}  // namespace tidemark::client

using namespace tidemark::client;

// A library that is opened with RTLD_DEEPBIND finds glibc's malloc before the preloaded one. So
// does a program that opens the C library by name, as with Python's ctypes.
TIDEMARK_TRAMPOLINE(dlopen, call) {
    const auto* const path = reinterpret_cast<const char*>(call.arguments[0]);
    const bool bindsDeeply = (call.arguments[1] & RTLD_DEEPBIND) != 0;
    if (path == nullptr || scanFacts.hasHookedGlibc || isSanitized() ||
        !(bindsDeeply || std::strstr(path, "libc.so") != nullptr))
        return next().dlopen;
    const ErrnoGuard keepErrno;
    // An unknown malloc in the executable may have passed its calls on to glibc's, unseen.
    if (Region* const region = processRegion(); canAsk(region) && !scanFacts.hasUnknownMalloc)
        HookRequests(*region).hookGlibc(false);
    if (bindsDeeply && !scanFacts.hasHookedGlibc && !std::exchange(scanFacts.hasUnseenFrees, true))
        tidemark_notice_missed(tidemark_text_of(
            "A library was opened with RTLD_DEEPBIND, and Tidemark could not hook the C library's "
            "malloc. The allocations and frees of that library were not recorded."));
    return next().dlopen;
}
