// Turns another tool's time stamps into a capture's times.
#pragma once

#include "server/source/import/builder/capture_builder.hpp"

namespace tidemark::server::importing {

// A file that was written by hand may have Unix times, which then count from its first.
class EventClock {
public:
    explicit EventClock(CaptureBuilder& builder) : builder_(builder) {}

    Time of(Time written) {
        if (written < kEarliestUnixTime) return written;
        if (origin_ == 0) builder_.process().startUnixNs = origin_ = written;
        return written - origin_;
    }

private:
    static constexpr Time kEarliestUnixTime = 1'000'000'000'000'000'000;  // in 2001

    CaptureBuilder& builder_;
    Time origin_ = 0;
};

}  // namespace tidemark::server::importing
