#include "server/host/run/complaints.hpp"

#include <fmt/core.h>

namespace tidemark::server {
namespace {

// Each child may have one, and a pipe that they fill would hold up the program.
constexpr std::size_t kMaxComplaints = 10;

}  // namespace

void Complaints::add(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    if (told_.contains(line)) return;
    if (told_.size() == kMaxComplaints) {
        ++untold_;
    } else {
        told_.insert(line);
        tell_(line);
    }
}

void Complaints::tellAlways(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    tell_(line);
}

void Complaints::countUntoldAndStartAnew() {
    const std::scoped_lock lock(mutex_);
    if (untold_ != 0) tell_(fmt::format("and {} more such lines", untold_));
    untold_ = 0;
    told_.clear();
}

}  // namespace tidemark::server
