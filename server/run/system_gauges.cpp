#include "server/run/system_gauges.hpp"

#include <algorithm>
#include <utility>

#include "client/collector/procfs.hpp"

namespace tidemark::server {
namespace {

constexpr std::chrono::nanoseconds kFirstRest = std::chrono::milliseconds(2);
constexpr std::chrono::nanoseconds kUsualRest = std::chrono::milliseconds(20);
constexpr int kRestsPerAge = 16;

}  // namespace

SystemGauges::SystemGauges(std::uint32_t pid, client::Collector& collector)
    : pid_(pid), collector_(collector) {
    plot("Limit (MiB)", client::procfs::memoryLimit(pid));
}

bool SystemGauges::sampleIfDue() {
    const auto now = std::chrono::steady_clock::now();
    if (now < due_) return false;
    due_ = now + std::min(longestRest(), kUsualRest);

    using client::MappingUse;
    const client::procfs::Resident resident = client::procfs::resident(pid_);
    if (resident.anonymousBytes == 0) return false;  // the process is gone
    peakAnonymousBytes_ = std::max(peakAnonymousBytes_, resident.anonymousBytes);
    plot("Resident anon (MiB)", resident.anonymousBytes);
    plot("Resident files (MiB)", resident.fileBytes);
    plot("Mapped files (MiB)", collector_.mappedBytes(MappingUse::File));
    plot("Reserved (MiB)", collector_.mappedBytes(MappingUse::Inaccessible) +
                               collector_.mappedBytes(MappingUse::Sparse));
    return true;
}

std::chrono::nanoseconds SystemGauges::longestRest() const {
    return std::max(kFirstRest, (std::chrono::steady_clock::now() - start_) / kRestsPerAge);
}

void SystemGauges::plot(std::string_view counter, std::uint64_t bytes) {
    if (std::exchange(plotted_[counter], bytes) != bytes)
        collector_.plot(counter, static_cast<double>(bytes) / (1 << 20));
}

}  // namespace tidemark::server
