// Only the frames between the allocation and the program's own code count. Exported names suffice
// as a rule, so that a library without debug information gives the same answer.
#include "server/analysis/leaks/runtime.hpp"

#include <algorithm>

#include "server/base/words.hpp"
#include "server/query/function_name.hpp"

namespace tidemark::server {
namespace {

using Frames = std::span<const SourceFrame>;

constexpr std::string_view kLocales = "locales";
constexpr std::string_view kConversions = "character conversions";
constexpr std::string_view kThreads = "threads and TLS";
constexpr std::string_view kExceptionPool = "the exception pool";

struct Keeper {
    std::string_view purpose;
    Words functions;  // how their names start, after any underscores
};

// Nothing that is allocated under one of these is handed to the caller to free.
const Keeper kKeepers[] = {
    {"stdio buffers",
     {"IO_file_doallocate", "IO_doallocbuf", "IO_wdoallocbuf", "IO_wfile_doallocate",
      "IO_default_pbackfail", "register_printf_", "std::ios_base::sync_with_stdio",
      "std::ios_base::Init::"}},
    {"time zones",
     {"tzset", "tz_convert", "tzfile_", "localtime", "gmtime", "mktime", "timegm", "ctime",
      "strftime", "strptime"}},
    {"message catalogs",
     {"dcigettext", "dcgettext", "dcngettext", "bindtextdomain", "bind_textdomain_codeset",
      "set_binding_values", "textdomain", "strerror", "xpg_strerror", "strsignal", "perror"}},
    {kLocales,
     {"setlocale", "nl_find_locale", "nl_init_era", "std::locale::", "std::__use_cache",
      "std::__numpunct_cache", "std::__moneypunct_cache", "std::__1::locale::"}},
    {kConversions,
     {"gconv_find_transform",
      "gconv_load_conf",
      "wcsmbs_",
      "IO_fwide",
      "mblen",
      "mbrlen",
      "mbtowc",
      "mbrtowc",
      "mbstowcs",
      "mbsrtowcs",
      "mbsnrtowcs",
      "btowc",
      "wctob",
      "wctomb",
      "wcrtomb",
      "wcstombs",
      "wcsrtombs",
      "wcsnrtombs",
      "ctype_get_mb_cur_max",
      "wprintf",
      "fwide"}},
    {"name services",
     {"nss_", "resolv_con", "res_init", "check_pf", "gaiconf_", "getpw", "getgr", "getsp",
      "getserv", "getproto", "gethostby", "getnetby", "getnameinfo", "getlogin", "initgroups"}},
    {"the environment", {"setenv", "putenv", "add_to_environ"}},
    {kThreads,
     {"pthread_create", "pthread_setspecific", "tls_get_addr", "dl_allocate_tls",
      "cxa_thread_atexit", "cxa_get_globals", "emutls_get_address"}},
    {"exit handlers", {"cxa_atexit", "new_exitfn", "on_exit", "register_atfork"}},
    {"the dynamic loader", {"dlerror", "dlopen", "dlmopen", "dlsym", "dlvsym"}},
    {kLibraryState,
     {"libc_allocate_once", "ttyname", "getusershell", "getttyent", "getutent", "getpass", "fcvt",
      "ecvt", "qfcvt", "Unwind_"}},
};

// These hand over what they allocate themselves, and keep what their helpers do.
const Keeper kHandleMakers[] = {{kLocales, {"newlocale"}}, {kConversions, {"gconv_open"}}};

bool isInModule(const SourceFrame& frame, Words names) {
    return startsWithAny(fileName(frame.module), names);
}

bool isLoader(const SourceFrame& frame) { return isInModule(frame, {"ld-linux", "ld-2."}); }
bool isLibc(const SourceFrame& frame) { return isInModule(frame, {"libc.so", "libc-2."}); }

std::string plainName(const SourceFrame& frame) {
    std::string name = bareFunctionName(frame.function);
    if (name.starts_with("__GI_")) name.erase(0, 4);
    return name.erase(0, name.find_first_not_of('_'));
}

std::string_view purposeAmong(Frames frames, std::span<const Keeper> keepers) {
    for (const SourceFrame& frame : frames) {
        const std::string name = plainName(frame);
        for (const Keeper& keeper : keepers)
            if (startsWithAny(name, keeper.functions)) return keeper.purpose;
    }
    return {};
}

// libstdc++ makes it as it starts, and may be linked into the program.
bool isExceptionPool(Frames frames, Frames inner) {
    if (frames.front().file.ends_with("/eh_alloc.cc") && inner.empty())
        return frames.front().function.find("pool") != std::string::npos;
    if (frames.front().function.ends_with("_eh_alloc.cc")) return true;
    return inner.size() > 1 && isInModule(inner.front(), {"libstdc++.so"}) &&
           !inner.front().function.starts_with("operator new") &&
           std::ranges::any_of(inner, isLoader);
}

bool isOpenMp(const SourceFrame& frame) {
    return isInModule(frame, {"libgomp"}) && !startsWithAny(frame.function, {"omp_", "GOMP_alloc"});
}

// The nameless functions that hand memory over (fopen, opendir, scandir, vasprintf) allocate it at
// once or through one helper, and keep no search tree.
bool isDeepInLibrary(Frames inner) {
    return inner.size() > 2 || plainName(inner.front()) == "tsearch";
}

}  // namespace

bool isInRuntimeLibrary(const SourceFrame& frame) {
    return isLibc(frame) || isLoader(frame) ||
           isInModule(frame, {"libstdc++.so", "libc++.so", "libc++abi.so", "libgcc_s", "libpthread",
                              "libdl.so", "libdl-2.", "libresolv", "libnss_"}) ||
           frame.module.find("/gconv/") != std::string::npos;
}

bool isRuntime(const SourceFrame& frame) {
    return isInRuntimeLibrary(frame) ||
           startsWithAny(bareFunctionName(frame.function), {"std::", "operator new"});
}

std::string_view managedHeapOf(const SourceFrame& frame) {
    if (isInModule(frame, {"libjvm.so", "libj9"})) return "the JVM's heap";
    if (startsWithAny(frame.function, {"v8::base::", "v8::internal::"}) ||
        isInModule(frame, {"libv8", "libnode.so"}))
        return "V8's heap";
    if (startsWithAny(frame.function, {"x_cgo_mmap", "runtime.callCgoMmap", "runtime.mmap"}))
        return "Go's heap";
    return {};
}

std::string_view unhookedHeapOf(std::string_view owner) {
    if (owner.starts_with("jemalloc in ")) return "jemalloc's heap";
    if (owner.starts_with("tcmalloc in ")) return "tcmalloc's heap";
    return owner.starts_with("mimalloc in ") ? "mimalloc's heap" : "";
}

const SourceFrame* namelessLibraryCall(const std::vector<SourceFrame>& frames) {
    const auto caller = std::ranges::find_if_not(frames, isLibc);
    if (caller == frames.begin() || caller == frames.end()) return nullptr;
    return std::prev(caller)->function.empty() ? &*caller : nullptr;
}

std::string_view runtimePurpose(const std::vector<SourceFrame>& frames) {
    if (frames.empty()) return {};
    const Frames inner(frames.begin(), std::ranges::find_if_not(frames, isRuntime));
    if (isExceptionPool(frames, inner)) return kExceptionPool;
    if (isOpenMp(frames.front())) return "OpenMP's threads";
    if (isInModule(frames.back(), {"libtcmalloc"}) ||
        startsWithAny(frames.back().function, {"MallocExtension::Register", "TCMallocGuard::"}))
        return kAllocatorState;
    if (inner.empty()) return {};

    std::string_view purpose = purposeAmong(inner, kKeepers);
    if (purpose.empty()) purpose = purposeAmong(inner.subspan(1), kHandleMakers);
    if (isLoader(inner.front()) && purpose != kThreads) return "the dynamic loader";
    const SourceFrame* caller = namelessLibraryCall(frames);
    if (purpose.empty() && caller != nullptr && isDeepInLibrary({frames.data(), caller}))
        return kLibraryState;
    return purpose;
}

}  // namespace tidemark::server
