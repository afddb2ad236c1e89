// The vocabulary of queries. A query is a free function of an immutable Capture; it may run on any
// thread. One that takes a stop token throws Cancelled soon after a stop is requested, and Error
// if the capture's file can no longer be read.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "protocol/records.hpp"

namespace tidemark::server {

class Capture;
using CapturePtr = std::shared_ptr<const Capture>;

using protocol::BlockId;
using protocol::PoolId;
using protocol::Time;

// Dense from 1, with 0 for none, and the same in every snapshot of one capture.
using SiteIndex = std::uint32_t;
using StackIndex = std::uint32_t;
using ThreadIndex = std::uint32_t;

struct Cancelled {};

// Both ends are included.
struct TimeRange {
    Time begin = 0;
    Time end = 0;

    Time length() const { return end - begin; }
    bool operator==(const TimeRange&) const = default;
};

// A range cut into equal columns, usually one for each pixel.
struct Viewport {
    TimeRange range;
    int columns = 1;

    bool operator==(const Viewport&) const = default;
};

// The whole process, one place or one pool.
struct Scope {
    enum class Kind { Total, Place, Pool };
    Kind kind = Kind::Total;
    std::int32_t key = 0;  // as in protocol::Totals

    bool operator==(const Scope&) const = default;
};

}  // namespace tidemark::server
