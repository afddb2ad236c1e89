// What the Timeline and Gpu chunks add up to, in bounded memory. Like the Ledger, it is kept on
// both ends and travels in checkpoints. The ids that it holds are never forgotten by the writer.
#pragma once

#include <map>
#include <tuple>

#include "protocol/records.hpp"

namespace tidemark::protocol {

class Tally {
public:
    static constexpr std::size_t kMaxZoneNames = 16384;
    // Further anomalies are still counted, in groups that have no stacks.
    static constexpr std::size_t kMaxAnomalyGroups = 1024;

    void add(const Timeline& timeline);
    void add(const Gpu& gpu);

    const EventCounts& counts() const { return counts_; }
    std::vector<ZoneTotals> zones() const;
    std::vector<Anomaly> anomalies() const;
    std::vector<PoolReserved> reserved() const;

    void save(CheckpointEnd& checkpoint) const;
    void restore(const CheckpointEnd& checkpoint);

private:
    using AnomalyKey = std::tuple<AnomalyKind, PoolId, Id, Id>;
    static AnomalyKey keyOf(const Anomaly& anomaly);

    void add(const Zone& zone);
    void add(Anomaly anomaly);

    EventCounts counts_;
    std::map<Id, ZoneTotals> zones_;
    std::map<AnomalyKey, Anomaly> anomalies_;
    std::map<PoolId, PoolReserved> reserved_;
};

}  // namespace tidemark::protocol
