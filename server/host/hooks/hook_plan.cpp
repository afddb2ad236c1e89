#include "server/host/hooks/hook_plan.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <algorithm>
#include <filesystem>
#include <mutex>

#include "server/host/hooks/allocator_api.hpp"
#include "server/host/hooks/allocator_symbols.hpp"
#include "server/source/symbols/locate.hpp"
#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server {
namespace {

using client::AllocatorFamily;
using client::CallKind;

struct AllocatorMarks {
    AllocatorFamily family;
    std::string_view library;
    // A text that every build has. It is in two parts, or Tidemark would find it in itself.
    std::array<std::string_view, 2> text;
};

constexpr std::array kAllocatorMarks{
    AllocatorMarks{AllocatorFamily::Jemalloc, "libjemalloc", {"<jemal", "loc>: Error in "}},
    AllocatorMarks{AllocatorFamily::Tcmalloc, "libtcmalloc", {"TCMALLOC_", "RELEASE_RATE"}},
    AllocatorMarks{AllocatorFamily::Mimalloc, "libmimalloc", {"reserve_huge", "_os_pages"}}};

protocol::ByteView codeFrom(const std::vector<CodeSegment>& segments, std::uint64_t address) {
    for (const CodeSegment& segment : segments)
        if (address - segment.address < segment.bytes.size())
            return segment.bytes.subspan(address - segment.address);
    return {};
}

// Returns why the allocator cannot be hooked, if so.
std::string addHooks(HookPlan& plan, const AllocatorSymbols& found,
                     const std::vector<CodeSegment>& segments) {
    for (const auto& [address, entry] : found.entries) {
        const protocol::ByteView code = codeFrom(segments, address);
        if (const auto target = soleJumpOf(address, code);
            target && found.entries.contains(*target))
            continue;
        if (auto start = findMovableStart(address, code, entry.symbol.span.bytes()))
            plan.hooks.push_back({std::move(*start), entry.shape});
        else if (entry.shape.kind != CallKind::TellSize)
            return fmt::format(
                "the first instructions of its function {} cannot be replaced safely",
                entry.symbol.name);
    }
    return "";
}

HookPlan planFrom(AllocatorFamily family, const BinarySymbols& binary,
                  const AllocatorSymbols& found) {
    HookPlan plan{.family = family,
                  .isWholeBinary = binary.isOneAllocator,
                  .freeLists = found.freeLists,
                  .malloc = found.malloc,
                  .visitBlocks = found.visitBlocks,
                  .slowPathCount = found.slowPathCount};
    if (!binary.code.empty())
        plan.binaryCode = {binary.code.front().address,
                           binary.code.back().address + binary.code.back().bytes.size()};
    plan.code = binary.isOneAllocator || found.code.end == 0 ? plan.binaryCode : found.code;
    const auto has = [&](CallKind kind) {
        return std::ranges::any_of(
            found.entries, [=](const auto& entry) { return entry.second.shape.kind == kind; });
    };
    // The linker drops the functions that a program does not call.
    const bool isWhole = binary.hasLocalSymbols
                             ? has(CallKind::Allocate) || has(CallKind::AllocateZeroed) ||
                                   has(CallKind::New) || has(CallKind::Resize)
                             : has(CallKind::Allocate) && has(CallKind::Free);
    if (found.isInlined && found.slowPathCount == 0)
        plan.whyNoHooks =
            "link-time optimisation has copied its functions into their callers. Link it as a "
            "shared library, or build it without -flto";
    else if (!isWhole && !found.isInlined && !has(CallKind::Redirect))
        plan.whyNoHooks =
            "its functions have no symbols. Use a build that is not stripped, or install its debug "
            "file";
    else
        plan.whyNoHooks = addHooks(plan, found, binary.code);
    if (!plan.whyNoHooks.empty()) plan.hooks.clear();
    return plan;
}

bool definesSymbol(const BinarySymbols& binary, std::string_view name) {
    return std::ranges::count(binary.symbols, name, &DefinedSymbol::name) != 0;
}

}  // namespace

std::vector<HookPlan> planHooks(const ElfFile& file, const std::string& path) {
    // Each allocator gives pages back, and cleans up after threads. Few other binaries do both.
    if (!importsFunction(file, "madvise") || !importsFunction(file, "pthread_key_create"))
        return {};
    std::vector<AllocatorMarks> present;
    for (const AllocatorMarks& marks : kAllocatorMarks)
        if (holdsText(file, std::string(marks.text[0]).append(marks.text[1])))
            present.push_back(marks);
    if (present.empty()) return {};

    BinarySymbols binary{definedSymbols(file, SHT_SYMTAB), codeSegments(file)};
    const std::unique_ptr<ElfFile> debugFile =
        binary.symbols.empty()
            ? locateDebugFile({.path = path, .buildId = file.buildId()}, &file, kSystemDebugRoot)
                  .file
            : nullptr;
    if (debugFile) binary.symbols = definedSymbols(*debugFile, SHT_SYMTAB);
    binary.hasLocalSymbols = !binary.symbols.empty();
    if (!binary.hasLocalSymbols) binary.symbols = definedSymbols(file, SHT_DYNSYM);
    std::ranges::sort(binary.symbols, {}, [](const DefinedSymbol& one) { return one.span.begin; });

    std::vector<HookPlan> plans;
    for (const AllocatorMarks& marks : present) {
        // CPython's own mimalloc is a part of the interpreter, whose heap counts as its mappings.
        if (marks.family == AllocatorFamily::Mimalloc && definesSymbol(binary, "Py_Initialize"))
            continue;
        binary.isOneAllocator =
            std::filesystem::path(path).filename().string().starts_with(marks.library);
        AllocatorSymbols found = findAllocatorSymbols(marks.family, binary);
        // Later versions of jemalloc give other numbers to the functions that they tell of.
        if (found.slowPathCount != 0 && !holdsText(file, "5.3.0-") && !holdsText(file, "5.2.1-"))
            found.slowPathCount = 0;
        plans.push_back(planFrom(marks.family, binary, found));
    }
    return plans;
}

HookPlan planGlibcHooks(const ElfFile& file) {
    const BinarySymbols binary{definedSymbols(file, SHT_DYNSYM), codeSegments(file), false, true};
    AllocatorSymbols found;
    for (const DefinedSymbol& symbol : binary.symbols) {
        const auto shape = symbol.isFunction ? standardShapeOf(symbol.name) : std::nullopt;
        // These two call the preloaded functions.
        if (shape && shape->kind != CallKind::CopyText && !symbol.name.ends_with("reallocarray"))
            found.entries.try_emplace(symbol.span.begin, AllocatorSymbols::Entry{symbol, *shape});
    }
    return planFrom(AllocatorFamily::Glibc, binary, found);
}

std::vector<HookPlan> planRedirections(const ElfFile& file) {
    const BinarySymbols binary{definedSymbols(file, SHT_DYNSYM), codeSegments(file), false, true};
    const bool isLibc = definesSymbol(binary, "gnu_get_libc_version");
    AllocatorSymbols found;
    for (std::uint8_t place = 0; const std::string_view name : client::kRedirectedFunctions) {
        const auto symbol = std::ranges::find(binary.symbols, name, &DefinedSymbol::name);
        if (symbol != binary.symbols.end() && isLibc != name.starts_with("_ZN3c10"))
            found.entries.try_emplace(
                symbol->span.begin, AllocatorSymbols::Entry{*symbol, {CallKind::Redirect, place}});
        ++place;
    }
    if (found.entries.empty()) return {};
    return {planFrom(AllocatorFamily::Other, binary, found)};
}

Plans plansFor(PlanKind kind, const ElfFile& file, const std::string& path) {
    constexpr std::size_t kMostBinaries = 256;
    using Key = std::tuple<PlanKind, std::string, std::string, std::int64_t>;
    static std::mutex mutex;
    static std::map<Key, Plans> known;
    const Key key{kind, path, file.buildId(), file.modifiedUnixNs()};
    if (const std::scoped_lock lock(mutex); known.contains(key)) return known.at(key);
    auto plans = std::make_shared<const std::vector<HookPlan>>(
        kind == PlanKind::Allocators ? planHooks(file, path)
        : kind == PlanKind::Glibc    ? std::vector{planGlibcHooks(file)}
                                     : planRedirections(file));
    const std::scoped_lock lock(mutex);
    if (known.size() == kMostBinaries) known.clear();
    if (!plans->empty()) known.emplace(key, plans);
    return plans;
}

}  // namespace tidemark::server
