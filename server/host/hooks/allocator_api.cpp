#include "server/host/hooks/allocator_api.hpp"

#include <algorithm>
#include <span>

#include "server/base/words.hpp"

namespace tidemark::server {
namespace {

using client::CallKind;
using client::CallShape;

struct ApiFunctions {
    CallShape shape;
    Words names;
};

const ApiFunctions kStandardApi[] = {
    {{CallKind::Allocate}, {"malloc", "valloc", "pvalloc"}},
    {{CallKind::Allocate, 1}, {"memalign", "aligned_alloc"}},
    {{CallKind::AllocateZeroed, 1, 0}, {"calloc"}},
    {{CallKind::AllocateInto, 2}, {"posix_memalign"}},
    {{CallKind::CopyText}, {"strdup", "strndup"}},
    {{CallKind::Free}, {"free", "cfree", "vfree", "free_sized", "free_aligned_sized"}},
    {{CallKind::Resize, 1}, {"realloc"}},
    {{CallKind::Resize, 2, 1}, {"reallocarray"}},
    {{CallKind::ResizeOrFree, 1}, {"reallocf"}},
    {{CallKind::TellSize}, {"malloc_usable_size", "malloc_size", "nallocx"}}};

const ApiFunctions kJemallocApi[] = {{{CallKind::Allocate}, {"mallocx", "malloc_with_usize"}},
                                     {{CallKind::AllocateZeroed, 1, 0}, {"calloc_with_usize"}},
                                     {{CallKind::Free}, {"dallocx", "sdallocx", "free_with_usize"}},
                                     {{CallKind::Resize, 1}, {"rallocx", "realloc_with_usize"}},
                                     {{CallKind::ExpandUpTo, 1, 2}, {"xallocx"}},
                                     {{CallKind::TellSize}, {"sallocx"}}};

const ApiFunctions kTcmallocApi[] = {{{CallKind::Allocate}, {"malloc_skip_new_handler"}}};

// Most of these also have a form that begins with heap_, and takes a heap first.
const ApiFunctions kMimallocApi[] = {
    {{CallKind::Allocate},
     {"malloc_small", "malloc_aligned", "malloc_aligned_at", "umalloc", "umalloc_small",
      "umalloc_aligned"}},
    {{CallKind::Allocate, 1, 0}, {"mallocn"}},
    {{CallKind::AllocateZeroed},
     {"zalloc", "zalloc_small", "zalloc_aligned", "zalloc_aligned_at", "uzalloc_small",
      "uzalloc_aligned"}},
    {{CallKind::AllocateZeroed, 1, 0}, {"calloc_aligned", "calloc_aligned_at", "ucalloc"}},
    {{CallKind::New}, {"new", "alloc_new", "new_nothrow", "new_aligned", "new_aligned_nothrow"}},
    {{CallKind::New, 1, 0}, {"new_n", "alloc_new_n"}},
    {{CallKind::CopyText}, {"realpath", "mbsdup"}},
    {{CallKind::Free}, {"free_size", "free_aligned", "free_size_aligned", "free_small", "ufree"}},
    {{CallKind::Resize, 1},
     {"realloc_aligned", "realloc_aligned_at", "rezalloc", "rezalloc_aligned",
      "rezalloc_aligned_at", "new_realloc", "urealloc"}},
    {{CallKind::Resize, 2, 1},
     {"reallocn", "recalloc", "recalloc_aligned", "recalloc_aligned_at", "new_reallocn",
      "aligned_recalloc", "aligned_offset_recalloc"}},
    {{CallKind::ResizeInto, 2, 1}, {"reallocarr"}},
    {{CallKind::Expand, 1}, {"expand", "_expand"}},
    {{CallKind::TellSize}, {"usable_size", "good_size", "malloc_good_size"}}};

const ApiFunctions kMimallocHeapApi[] = {
    {{CallKind::DestroyHeap}, {"heap_destroy"}},
    {{CallKind::Upkeep}, {"heap_new", "heap_new_in_arena", "heap_new_ex", "heap_delete"}}};

std::optional<CallShape> shapeIn(std::span<const ApiFunctions> api, std::string_view name) {
    for (const ApiFunctions& functions : api)
        if (std::ranges::count(functions.names, name) != 0) return functions.shape;
    return std::nullopt;
}

std::optional<CallShape> mimallocShapeOf(std::string_view stem) {
    if (const auto shape = shapeIn(kMimallocHeapApi, stem)) return shape;
    const bool takesHeap = startsWithAny(stem, {"heap_", "theap_"});
    if (takesHeap) stem.remove_prefix(stem.find('_') + 1);
    std::optional<CallShape> shape = shapeIn(kMimallocApi, stem);
    if (!shape) shape = shapeIn(kStandardApi, stem);
    if (!shape || !takesHeap) return shape;
    // These make or free the heap itself.
    if (stem.starts_with("new") || shape->kind == CallKind::Free) return std::nullopt;
    ++shape->size;
    ++shape->block;
    if (shape->count != CallShape::kNoCount) ++shape->count;
    return shape;
}

}  // namespace

bool isNewOrDelete(std::string_view symbol) {
    return startsWithAny(symbol, {"_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"});
}

std::optional<CallShape> standardShapeOf(std::string_view symbol) {
    if (symbol.starts_with("__libc_")) symbol.remove_prefix(7);
    if (!isNewOrDelete(symbol)) return shapeIn(kStandardApi, symbol);
    const bool isNew = symbol.starts_with("_Zn");
    symbol.remove_prefix(isNew ? 5 : 6);
    // Any other arguments make it a placement form.
    for (const std::string_view argument : {"m", "St11align_val_t", "RKSt9nothrow_t"})
        if (symbol.starts_with(argument)) symbol.remove_prefix(argument.size());
    if (!symbol.empty()) return std::nullopt;
    return CallShape{isNew ? CallKind::New : CallKind::Free};
}

std::optional<CallShape> shapeOf(client::AllocatorFamily family, std::string_view stem) {
    using enum client::AllocatorFamily;
    if (family == Mimalloc) return mimallocShapeOf(stem);
    if (family == Tcmalloc && startsWithAny(stem, {"new", "delete"})) {
        const bool isNew = stem.starts_with("new");
        stem.remove_prefix(isNew ? 3 : 6);
        for (const std::string_view part : {"array", "_sized", "_aligned", "_nothrow"})
            if (stem.starts_with(part)) stem.remove_prefix(part.size());
        if (!stem.empty()) return std::nullopt;
        return CallShape{isNew ? CallKind::New : CallKind::Free};
    }
    const auto own = family == Jemalloc ? shapeIn(kJemallocApi, stem) : shapeIn(kTcmallocApi, stem);
    return own ? own : shapeIn(kStandardApi, stem);
}

}  // namespace tidemark::server
