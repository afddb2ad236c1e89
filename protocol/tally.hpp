// What the Timeline and Gpu chunks add up to, in bounded memory. Like the Ledger, it is kept on
// both ends and travels in checkpoints. The ids that it holds are never forgotten by the writer.
#pragma once

#include <map>
#include <tuple>

#include "protocol/records.hpp"

namespace tidemark::protocol {

inline constexpr std::uint64_t kMaxSum = INT64_MAX;

class Tally {
public:
    static constexpr std::size_t kMaxZoneNames = 16384;
    // Further anomalies are still counted, in groups that have no stacks.
    static constexpr std::size_t kMaxAnomalyGroups = 1024;
    // Past this many, each new one replaces the last: the first and the fatal one matter most.
    static constexpr std::size_t kMaxFailures = 64;
    static constexpr std::size_t kMaxNotices = 64;

    void add(const Timeline& timeline);
    void add(const Gpu& gpu);

    const EventCounts& counts() const { return counts_; }
    std::vector<ZoneTotals> zones() const;
    std::vector<Anomaly> anomalies() const;
    std::vector<PoolReserved> reserved() const;
    std::vector<MetricTotals> metrics() const;
    std::vector<DeviceSnapshot> snapshots() const;  // the last of each device
    const std::vector<OutOfMemory>& failures() const { return failures_; }
    const std::vector<Notice>& notices() const { return notices_; }  // each text once

    // What has added up to more than kMaxSum, such as "its lost events". Empty if nothing
    // has. That sum stays at kMaxSum.
    std::string_view sumPastLimit() const { return sumPastLimit_; }

    void save(CheckpointEnd& checkpoint) const;
    void restore(const CheckpointEnd& checkpoint);

private:
    using AnomalyKey = std::tuple<AnomalyKind, PoolId, Id, Id>;
    static AnomalyKey keyOf(const Anomaly& anomaly);

    template <class Number>
    void addTo(Number& sum, Number more, std::string_view what);
    void add(const Zone& zone);
    void add(Anomaly anomaly);
    void add(const ZoneMetric& metric);
    void add(const DeviceSnapshot& snapshot);
    void add(const OutOfMemory& failure);
    void add(const Notice& notice);

    EventCounts counts_;
    std::map<Id, ZoneTotals> zones_;
    std::map<AnomalyKey, Anomaly> anomalies_;
    std::map<PoolId, PoolReserved> reserved_;
    std::map<std::pair<Id, Id>, MetricTotals> metrics_;
    std::map<std::int32_t, DeviceSnapshot> snapshots_;
    std::vector<OutOfMemory> failures_;
    std::vector<Notice> notices_;
    // These bound the sums that readers work out for themselves.
    std::uint64_t anomalyCount_ = 0;
    std::uint64_t gpuBytes_ = 0;
    Time gpuTime_ = 0;
    std::string_view sumPastLimit_;
};

}  // namespace tidemark::protocol
