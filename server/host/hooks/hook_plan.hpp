// Finds the copies of jemalloc, tcmalloc and mimalloc in a binary, and works out how to hook each.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/rings/hook_channel.hpp"
#include "server/host/hooks/function_start.hpp"
#include "server/host/scan/address_span.hpp"
#include "server/source/symbols/elf_file.hpp"

namespace tidemark::server {

// For one allocator. Its addresses are the file's, so it serves all processes.
struct HookPlan {
    struct Hook {
        FunctionStart start;
        client::CallShape shape;
    };

    client::AllocatorFamily family{};
    bool isWholeBinary = false;
    AddressSpan code;
    AddressSpan binaryCode;  // all that the binary has
    AddressSpan freeLists;   // these four are as in AllocatorSymbols
    std::uint64_t malloc = 0;
    std::uint64_t visitBlocks = 0;
    std::uint64_t slowPathCount = 0;
    std::vector<Hook> hooks;
    std::string whyNoHooks;  // if there are none
};

// It takes little time for a binary that holds none. There is at most one plan for each family.
std::vector<HookPlan> planHooks(const ElfFile& file, const std::string& path);

// `file` is the C library.
HookPlan planGlibcHooks(const ElfFile& file);

// For the client::kRedirectedFunctions that the C library or PyTorch's libc10 has. There is no plan
// for another binary, and else one.
std::vector<HookPlan> planRedirections(const ElfFile& file);

enum class PlanKind : std::uint8_t { Allocators, Glibc, Redirections };
using Plans = std::shared_ptr<const std::vector<HookPlan>>;

// One of the three above. The plans are kept, since many processes may load the same binary. Any
// thread may call this.
Plans plansFor(PlanKind kind, const ElfFile& file, const std::string& path);

}  // namespace tidemark::server
