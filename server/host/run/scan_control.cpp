#include "server/host/run/scan_control.hpp"

#include <fmt/core.h>

namespace tidemark::server {
namespace {

constexpr std::chrono::milliseconds kLongScan{200};
constexpr std::chrono::milliseconds kFirstReport{500};
constexpr std::chrono::seconds kReportInterval{2};

}  // namespace

ScanControl::Ticket::Ticket(ScanControl& control, std::string task)
    : control_(control), task_(std::move(task)), nextReport_(start_ + kFirstReport) {
    const std::scoped_lock lock(control_.mutex_);
    control_.running_.insert(this);
}

ScanControl::Ticket::~Ticket() {
    const std::scoped_lock lock(control_.mutex_);
    control_.running_.erase(this);
}

void ScanControl::Ticket::reportProgress(double done) {
    const std::scoped_lock lock(control_.mutex_);
    if (Clock::now() < nextReport_) return;
    nextReport_ = Clock::now() + kReportInterval;
    control_.say_(fmt::format("{}: {:.0f}%; Ctrl-C skips the scan", task_, done * 100));
}

bool ScanControl::skipLongScans() {
    const std::scoped_lock lock(mutex_);
    bool hasSkipped = false;
    for (Ticket* const scan : running_)
        if (Clock::now() >= scan->start_ + kLongScan)
            hasSkipped |= !scan->isSkipped_.exchange(true);
    return hasSkipped;
}

}  // namespace tidemark::server
