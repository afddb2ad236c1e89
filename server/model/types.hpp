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
#include "server/base/error.hpp"

namespace tidemark::server {

class Capture;
using CapturePtr = std::shared_ptr<const Capture>;

using protocol::BlockId;
using protocol::PoolId;
using protocol::Time;

// Dense from 1, with 0 for none, and the same in every snapshot of one capture.
using SiteIndex = std::uint32_t;
using StackIndex = std::uint32_t;
using AddressIndex = std::uint32_t;
using TextIndex = std::uint32_t;
using ThreadIndex = std::uint32_t;

// Both ends are included.
struct TimeRange {
    Time begin = 0;
    Time end = 0;

    Time length() const { return end - begin; }
    bool contains(Time time) const { return begin <= time && time <= end; }
    bool operator==(const TimeRange&) const = default;
};

// No capture has a time outside it.
inline constexpr TimeRange kAllTime{-(Time{1} << 61), Time{1} << 61};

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

// Of the blocks of one site that are live at the end, those that the scan at exit put under one
// holder of lost blocks. With holder 0, those that are not lost.
struct SitePart {
    SiteIndex site = 0;
    std::uint32_t lostUnder = 0;

    auto operator<=>(const SitePart&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Narrows a view to the blocks that meet all of its conditions. Text and pools cost little; a
// thread or a size makes a query go through the blocks one by one.
struct Filter {
    // Part of a function, file, label, owner, zone or pool name. ASCII case is ignored.
    std::string text;
    std::vector<PoolId> pools;  // empty: any
    ThreadIndex thread = 0;     // that allocated the block; 0: any
    // Of one block: a sampled one's size is divided by its weight.
    std::uint64_t minSize = 0;
    std::uint64_t maxSize = std::numeric_limits<std::uint64_t>::max();
    std::optional<std::vector<SiteIndex>> sites;  // only these, if given
    // Only these, if given; sorted. It is for blocks that are live at the end.
    std::optional<std::vector<SitePart>> parts;

    bool empty() const { return *this == Filter{}; }
    bool operator==(const Filter&) const = default;
};

}  // namespace tidemark::server
