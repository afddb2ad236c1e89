#include "server/host/run/system_gauges.hpp"

#include <algorithm>
#include <utility>

#include "client/collector/procfs.hpp"

namespace tidemark::server {
namespace {

constexpr std::chrono::nanoseconds kFirstRest = std::chrono::milliseconds(2);
constexpr std::chrono::nanoseconds kUsualRest = std::chrono::milliseconds(20);
constexpr int kRestsPerAge = 16;

}  // namespace

SystemGauges::SystemGauges(const protocol::Process& process, const client::SharedRegion& region,
                           client::Collector& collector, std::uint64_t limitBytes, bool hasRecorder,
                           Listener onSample)
    : pid_(process.pid),
      collector_(collector),
      resident_(process, region, collector, limitBytes, hasRecorder),
      onSample_(std::move(onSample)) {
    plot("Limit (MiB)", resident_.last().info.limitBytes);
}

bool SystemGauges::takeTurn() {
    const auto now = std::chrono::steady_clock::now();
    if (now < due_) return false;
    due_ = now + std::min(longestRest(), kUsualRest);
    return true;
}

void SystemGauges::sample() {
    const client::procfs::Resident resident = client::procfs::resident(pid_);
    if (resident.anonymousBytes == 0) return;  // the process is gone
    const protocol::ResidentSample parts = resident_.sample(resident);
    onSample_(resident, parts);
    const std::uint64_t fileBytes =
        parts[protocol::ResidentKind::Files] + parts[protocol::ResidentKind::Shared];
    plot("Resident anon (MiB)", resident.anonymousBytes);
    plot("Resident files (MiB)", fileBytes);
    plot("Mapped files (MiB)", collector_.mappedFileBytes());
    plot("Reserved (MiB)", collector_.reservedBytes());
}

void SystemGauges::sampleInPause(bool isExiting) {
    const client::procfs::Resident resident = client::procfs::resident(pid_);
    if (resident.anonymousBytes != 0)
        onSample_(resident, resident_.sampleInPause(resident, isExiting));
}

std::chrono::nanoseconds SystemGauges::longestRest() const {
    return std::clamp((std::chrono::steady_clock::now() - start_) / kRestsPerAge, kFirstRest,
                      resident_.longestRest());
}

void SystemGauges::plot(std::string_view counter, std::uint64_t bytes) {
    if (std::exchange(plotted_[counter], bytes) != bytes)
        collector_.plot(counter, static_cast<double>(bytes) / (1 << 20));
}

}  // namespace tidemark::server
