#include "server/host/hooks/allocator_symbols.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "server/base/words.hpp"
#include "server/host/hooks/allocator_api.hpp"

namespace tidemark::server {
namespace {

using client::AllocatorFamily;
using client::CallKind;

// The compiler adds to a name after a dot.
std::string_view baseNameOf(const DefinedSymbol& symbol) {
    return symbol.name.substr(0, symbol.name.find('.'));
}

bool hasPart(std::string_view name, Words parts) {
    return std::ranges::any_of(parts,
                               [&](std::string_view part) { return name.find(part) != name.npos; });
}

// Such a function is a piece of another, or takes other arguments.
bool isClone(const DefinedSymbol& symbol) {
    return hasPart(symbol.name.substr(baseNameOf(symbol).size()),
                   {".part", ".isra", ".constprop", ".cold", ".specialized"});
}

// mimalloc can be compiled as C++, which turns _mi_os_free into _Z11_mi_os_freePvm.
std::string_view withoutMangling(std::string_view name) {
    if (!name.starts_with("_Z")) return name;
    const std::size_t digits = name.starts_with("_ZL") ? 3 : 2;
    std::size_t length = 0;
    std::size_t end = digits;
    for (; end < name.size() && name[end] >= '0' && name[end] <= '9'; ++end)
        length = length * 10 + (name[end] - '0');
    return end == digits ? name : name.substr(end, length);
}

class SymbolPicker {
public:
    SymbolPicker(AllocatorFamily family, const BinarySymbols& binary)
        : family_(family), binary_(binary) {
        for (const DefinedSymbol& symbol : binary.symbols)
            if (symbol.isFunction) functions_.push_back(symbol);
    }

    AllocatorSymbols pick() && {
        findPrefixes();
        found_.code = findCode();
        if (family_ == AllocatorFamily::Jemalloc) findRenamedMalloc();
        for (const DefinedSymbol& function : functions_)
            if (!isClone(function)) addIfEntry(function);
        for (const DefinedSymbol& symbol : binary_.symbols) noteIfSpecial(symbol);
        found_.isInlined = binary_.hasLocalSymbols && !binary_.isOneAllocator && isInlined();
        if (found_.isInlined && family_ == AllocatorFamily::Jemalloc) findSlowPaths();
        return std::move(found_);
    }

private:
    using Prefixes = std::set<std::string_view>;

    // Adds what comes before `ending`, and the first `kept` letters of that.
    void addPrefixesBefore(Prefixes& prefixes, std::string_view ending,
                           std::size_t kept = 0) const {
        for (const DefinedSymbol& function : functions_)
            if (const std::string_view name = baseNameOf(function); name.ends_with(ending))
                prefixes.insert(name.substr(0, name.size() - ending.size() + kept));
    }

    void findPrefixes() {
        if (family_ == AllocatorFamily::Jemalloc) {
            addPrefixesBefore(apiPrefixes_, "sdallocx");
            for (const std::string_view inner : {"tcache_boot", "arena_boot", "malloc_default"})
                addPrefixesBefore(innerPrefixes_, inner);
            innerPrefixes_.erase("");
            const auto isOfOperators = [](const DefinedSymbol& function) {
                return function.name.starts_with("_ZL9handleOOM");
            };
            bringsOperators_ = binary_.hasLocalSymbols
                                   ? std::ranges::any_of(functions_, isOfOperators)
                                   : apiPrefixes_.contains("");
        } else if (family_ == AllocatorFamily::Mimalloc) {
            apiPrefixes_ = {"mi_"};
            addPrefixesBefore(apiPrefixes_, "mi_thread_init", 3);
            addPrefixesBefore(apiPrefixes_, "mi_malloc_aligned", 3);
            apiPrefixes_.erase("_mi_");
            innerPrefixes_ = apiPrefixes_;
            addPrefixesBefore(innerPrefixes_, "_mi_malloc_generic", 4);
            innerPrefixes_.insert("_mi_");
        } else {
            addPrefixesBefore(apiPrefixes_, "tc_malloc", 3);
        }
    }

    std::optional<client::CallShape> apiShapeOf(std::string_view name) const {
        for (const std::string_view prefix : apiPrefixes_)
            if (name.starts_with(prefix))
                if (const auto shape = shapeOf(family_, name.substr(prefix.size()))) return shape;
        return std::nullopt;
    }

    bool isOwn(const DefinedSymbol& function) const {
        const std::string_view name = withoutMangling(baseNameOf(function));
        // tcmalloc's entries have a section of their own, after all other code.
        if (family_ == AllocatorFamily::Tcmalloc)
            return startsWithAny(name, {"_ZN8tcmalloc", "_ZNK8tcmalloc", "TCMalloc_",
                                        "_ZN16SbrkSysAllocator", "_ZN16MmapSysAllocator"});
        if (name.starts_with("_Z")) return bringsOperators_ && isNewOrDelete(name);
        if (bringsOperators_ && startsWithAny(name, {"handleOOM", "fallback_impl", "newImpl"}))
            return true;
        const auto isPrefix = [&](std::string_view prefix) { return name.starts_with(prefix); };
        return std::ranges::any_of(innerPrefixes_, isPrefix) || apiShapeOf(name);
    }

    // Static functions have names of any kind, so only some names show that other code has begun.
    bool isSurelyOthers(std::string_view name) const {
        if (name == "main" || name == "_start" || name == "frame_dummy") return true;
        return family_ != AllocatorFamily::Tcmalloc && startsWithAny(name, {"_ZN", "_R"});
    }

    // The linker keeps a library's code together, apart from what the compiler has marked as rarely
    // run. This finds the stretch that has most of the allocator's functions.
    AddressSpan findCode() const {
        const std::uint64_t widestGap = family_ == AllocatorFamily::Tcmalloc ? 64 << 10 : 512 << 10;
        AddressSpan best;
        AddressSpan stretch;
        std::size_t most = 0;
        std::size_t count = 0;
        for (const DefinedSymbol& function : functions_) {
            if (!isOwn(function)) {
                if (isSurelyOthers(function.name)) count = 0;
                continue;
            }
            if (count == 0 || function.span.begin > stretch.end + widestGap) {
                stretch = function.span;
                count = 0;
            }
            stretch.end = std::max(stretch.end, function.span.end);
            if (++count < most) continue;
            most = count;
            best = stretch;
        }
        return best;
    }

    // A copy may lack sdallocx, or have a prefix on some functions only.
    void findRenamedMalloc() {
        Prefixes ofMalloc;
        Prefixes ofFree;
        for (const DefinedSymbol& function : functions_) {
            const std::string_view name = baseNameOf(function);
            if (!found_.code.contains(function.span.begin)) continue;
            const std::string_view prefix = name.substr(0, name.rfind('_') + 1);
            const std::string_view stem = name.substr(prefix.size());
            if (prefix.ends_with("bootstrap_") || prefix.ends_with("prof_")) continue;
            if (stem == "malloc" || stem == "mallocx") ofMalloc.insert(prefix);
            if (stem == "free" || stem == "dallocx") ofFree.insert(prefix);
        }
        std::ranges::set_intersection(ofMalloc, ofFree,
                                      std::inserter(apiPrefixes_, apiPrefixes_.end()));
    }

    void addIfEntry(const DefinedSymbol& function) {
        const std::string_view name = baseNameOf(function);
        std::optional<client::CallShape> shape = apiShapeOf(name);
        // The program may have a strdup or an operator new of its own.
        const bool isInCode = binary_.isOneAllocator || found_.code.contains(function.span.begin);
        if (shape && !isInCode && standardShapeOf(name) && name != "malloc") return;
        if (!shape && isInCode) shape = standardShapeOf(name);
        if (name == "_Z20TCMalloc_SystemAllocmPmm" && family_ == AllocatorFamily::Tcmalloc)
            shape = {CallKind::MapArena};
        if (shape)
            found_.entries.try_emplace(function.span.begin,
                                       AllocatorSymbols::Entry{function, *shape});
    }

    void noteIfSpecial(const DefinedSymbol& symbol) {
        if (symbol.name == "malloc" && found_.entries.contains(symbol.span.begin))
            found_.malloc = symbol.span.begin;
        if (symbol.isFunction && symbol.name.ends_with("mi_heap_visit_blocks"))
            found_.visitBlocks = symbol.span.begin;
        if (family_ == AllocatorFamily::Tcmalloc &&
            symbol.name == "_ZN8tcmalloc6Static14central_cache_E")
            found_.freeLists = symbol.span;
    }

    // Code that was inlined from an entry calls one of these for what is not quick.
    bool liesBehindEntry(const DefinedSymbol& function) const {
        const std::string_view name = withoutMangling(baseNameOf(function));
        if (isClone(function) && !function.name.ends_with(".cold") && apiShapeOf(name)) return true;
        return isOwn(function) &&
               (name.ends_with("malloc_default") || name.ends_with("free_default") ||
                name.ends_with("sdallocx_default") || name.ends_with("mi_malloc_generic") ||
                hasPart(name, {"mi_free_generic"}));
    }

    bool isOthersCode(std::uint64_t address) const {
        const auto beginOf = [](const DefinedSymbol& function) { return function.span.begin; };
        const auto after = std::ranges::upper_bound(functions_, address, {}, beginOf);
        if (after == functions_.begin()) return true;
        const std::uint64_t begin = std::prev(after)->span.begin;
        const auto isAllocators = [&](const DefinedSymbol& alias) {
            return isOwn(alias) ||
                   (family_ == AllocatorFamily::Mimalloc && standardShapeOf(baseNameOf(alias)));
        };
        // Only jemalloc calls those functions from ones whose names tell nothing.
        return !found_.entries.contains(begin) &&
               !(family_ == AllocatorFamily::Jemalloc && found_.code.contains(address)) &&
               std::none_of(std::ranges::lower_bound(functions_, begin, {}, beginOf), after,
                            isAllocators);
    }

    bool isInlined() const {
        std::set<std::uint64_t> targets;
        for (const DefinedSymbol& function : functions_)
            if (liesBehindEntry(function)) targets.insert(function.span.begin);
        return !targets.empty() && std::ranges::any_of(binary_.code, [&](const CodeSegment& code) {
            return hasOthersBranch(code, '\xE8', targets) || hasOthersBranch(code, '\xE9', targets);
        });
    }

    // Other bytes seldom spell a call or a jump to exactly such a place, so none are decoded.
    bool hasOthersBranch(const CodeSegment& code, char opcode,
                         const std::set<std::uint64_t>& targets) const {
        const AddressSpan all{*targets.begin(), *targets.rbegin() + 1};
        const std::string_view bytes(reinterpret_cast<const char*>(code.bytes.data()),
                                     code.bytes.size());
        for (std::size_t at = bytes.find(opcode); at != bytes.npos && at + 5 <= bytes.size();
             at = bytes.find(opcode, at + 1)) {
            std::int32_t distance = 0;
            std::memcpy(&distance, &bytes[at + 1], sizeof distance);
            const std::uint64_t target = code.address + at + 5 + distance;
            if (all.contains(target) && targets.contains(target) && isOthersCode(code.address + at))
                return true;
        }
        return false;
    }

    void findSlowPaths() {
        constexpr std::array<std::pair<std::string_view, CallKind>, 3> kEvents{
            {{"hook_invoke_alloc", CallKind::HasAllocated},
             {"hook_invoke_dalloc", CallKind::WillFree},
             {"hook_invoke_expand", CallKind::HasExpanded}}};
        found_.entries.clear();
        std::vector<std::uint64_t> counters;
        for (const DefinedSymbol& symbol : binary_.symbols) {
            const std::string_view name = baseNameOf(symbol);
            if (name == "tsd_global_slow_count") counters.push_back(symbol.span.begin);
            for (const auto& [ending, kind] : kEvents) {
                if (!name.ends_with(ending) || symbol.name.ends_with(".cold")) continue;
                if (isClone(symbol)) return;
                found_.entries.try_emplace(
                    symbol.span.begin, AllocatorSymbols::Entry{symbol, client::CallShape{kind}});
            }
        }
        if (counters.size() == 1 && found_.entries.size() == kEvents.size())
            found_.slowPathCount = counters[0];
    }

    const AllocatorFamily family_;
    const BinarySymbols& binary_;
    std::vector<DefinedSymbol> functions_;  // by address
    Prefixes apiPrefixes_;
    Prefixes innerPrefixes_;  // of the functions that the program does not call
    bool bringsOperators_ = false;
    AllocatorSymbols found_;
};

}  // namespace

AllocatorSymbols findAllocatorSymbols(AllocatorFamily family, const BinarySymbols& binary) {
    return SymbolPicker(family, binary).pick();
}

}  // namespace tidemark::server
