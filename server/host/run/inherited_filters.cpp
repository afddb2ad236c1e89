#include "server/host/run/inherited_filters.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/collector/procfs.hpp"
#include "client/system/raw_call.hpp"
#include "client/system/seccomp_filter.hpp"

namespace tidemark::server {
namespace {

// The call is made in a child, and with arguments that make it fail.
bool survives(const client::SystemCall& call) {
    using client::rawCall;
    // With no signal at its end, the child is hidden from whoever waits for the run's processes.
    const long child = rawCall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        rawCall(SYS_prctl, PR_SET_DUMPABLE, 0);
        rawCall(call.number, -1, call.arguments[1].value_or(0), 0);
        rawCall(SYS_exit_group, 0);
    }
    int status = 1;
    if (child > 0) TEMP_FAILURE_RETRY(waitpid(static_cast<pid_t>(child), &status, __WCLONE));
    return status == 0;
}

}  // namespace

client::Needs needsInDoubtFor(std::uint32_t pid) {
    static const std::uint64_t ownFilters = client::procfs::seccompFilters(getpid());
    static const client::Needs forbiddenByOwn = [] {
        client::Needs forbidden = 0;
        for (const client::NeededCall& needed : client::neededCalls())
            if (ownFilters != 0 && (needed.by & client::need::kInspect) != 0 &&
                !survives(needed.call))
                forbidden |= needed.by;
        return forbidden;
    }();
    return client::procfs::seccompFilters(pid) > ownFilters ? client::need::kInspect
                                                            : forbiddenByOwn;
}

}  // namespace tidemark::server
