// Keeps track of the copies of jemalloc, tcmalloc and mimalloc in this process, and has `tidemark
// run` hook each before it is used.
#pragma once

#include <string_view>

#include "client/rings/attachment.hpp"
#include "client/rings/hook_channel.hpp"
#include "client/stacks/unwinder.hpp"

namespace tidemark::client {

// Looks at the binaries that have been loaded since the last call. For a constructor.
void hookNewBinaries();

// For `tidemark attach`: hooks the C library and the `binaries`. Returns why glibc's malloc could
// not be hooked, if so.
std::string_view hookRunningProcess(const BinariesToHook& binaries,
                                    const Redirections& redirections);
// For those that have been loaded since.
void hookRunningBinaries(const BinariesToHook& binaries, const Redirections& redirections);
// For when all hooks have been taken out.
void forgetAllocators();

// The family of the allocator that makes this call to mmap or its kin. Nothing if the program makes
// it, or an allocator whose blocks are not recorded.
std::optional<AllocatorFamily> callingAllocator(const CallSite& from);

// While it lives, a mapping belongs to the owner that names its allocator, such as "jemalloc in
// redis-server", if an allocator that is not hooked makes the call.
class ArenaOwner {
public:
    explicit ArenaOwner(const CallSite& from);
    ArenaOwner(const ArenaOwner&) = delete;
    ~ArenaOwner();

private:
    bool hasBegun_ = false;
};

// Whether the executable has a malloc of no known allocator. For a constructor.
bool hasUnknownMalloc();

// A forked child has a capture of its own, which needs the notices again.
void forgetAllocatorNotices();

}  // namespace tidemark::client
