// The collector's state, as the in-app API shows it.
#pragma once

#include <tidemark/query.h>

#include "client/answers/reply.hpp"
#include "client/collector/timeline_reader.hpp"
#include "client/stream/blocks_by_address.hpp"

namespace tidemark::client {

class Figures {
public:
    struct Zone {
        std::string_view name;
        protocol::ZoneTotals totals;
    };

    Figures(BlocksByAddress& liveSet, StreamWriter& stream, const Dictionary& dictionary,
            Counters& counters)
        : liveSet_(liveSet), stream_(stream), dictionary_(dictionary), counters_(counters) {}

    // Everything is as of this time. Those about zones and metrics need a flushed stream.
    void setNow(protocol::Time now) { now_ = now; }
    void reset();

    // An empty `pool` means all of them.
    tidemark_totals totals(std::string_view pool) const;
    std::vector<std::string_view> poolNames() const;
    std::vector<Zone> zoneTotals() const;
    std::map<std::string_view, double> counterValues() const;

    Answer pools() const;
    Answer liveBlocks(std::string_view pool) const;
    Answer freedBlocks(std::string_view pool) const;
    Answer events(std::string_view pool, std::size_t last) const;
    Answer zones() const;
    Answer metrics() const;
    Answer counters() const;
    std::string timelineCsv() const;
    std::string zonesCsv() const;

private:
    std::string_view poolOf(Index site) const;
    std::uint32_t weightOf(Index site) const;
    std::string_view labelOf(const EventWindow::Event& event) const;
    std::array<std::string_view, 3> textsOf(Index site) const;

    BlocksByAddress& liveSet_;
    StreamWriter& stream_;
    const Dictionary& dictionary_;
    Counters& counters_;
    protocol::Time now_ = 0;
    protocol::Time resetAt_ = 0;
    protocol::Totals totalAtReset_;
};

// A few lines for a log.
std::string summaryOf(const Figures& figures);

}  // namespace tidemark::client
