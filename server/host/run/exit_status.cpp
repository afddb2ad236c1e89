#include "server/host/run/exit_status.hpp"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <cstdint>
#include <string>

#include "client/collector/procfs.hpp"

namespace tidemark::server {
namespace {

// The kernel's struct pidfd_info, which older headers lack.
struct ReapedInfo {
    static constexpr std::uint64_t kExitMask = 1U << 3;

    std::uint64_t mask = kExitMask;
    std::array<std::uint32_t, 13> others{};
    std::int32_t waitStatus = 0;
};

}  // namespace

int waitStatusIn(const siginfo_t& end) {
    if (end.si_code == CLD_EXITED) return W_EXITCODE(end.si_status, 0);
    return W_EXITCODE(0, end.si_status) | (end.si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

// Another's child is a zombie first, and is then reaped, so one of the two looks finds it.
std::optional<int> waitStatusOf(pid_t pid, int pidDescriptor) {
    siginfo_t end{};
    waitid(P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT);
    if (end.si_pid == pid && end.si_code != CLD_TRAPPED) return waitStatusIn(end);
    const std::string stat = client::procfs::readFile("/proc/" + std::to_string(pid) + "/stat");
    if (stat.substr(stat.rfind(')') + 1).starts_with(" Z"))
        return std::stoi(stat.substr(stat.rfind(' ')));
    ReapedInfo info;
    if (ioctl(pidDescriptor, _IOWR(0xFF, 11, ReapedInfo), &info) != 0 ||
        (info.mask & ReapedInfo::kExitMask) == 0)
        return std::nullopt;
    return info.waitStatus;
}

// The kernel's figure also covers the child's own children, and its time as a copy of this process.
std::uint64_t peakResidentOfZombie(pid_t child) {
    siginfo_t end{};
    rusage usage{};
    rusage own{};
    syscall(SYS_waitid, P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT, &usage);
    getrusage(RUSAGE_SELF, &own);
    if (client::procfs::hasReapedChildren(child) || usage.ru_maxrss <= own.ru_maxrss) return 0;
    return static_cast<std::uint64_t>(usage.ru_maxrss) << 10;
}

}  // namespace tidemark::server
