// Reads the records that have nothing to do with blocks: scopes, steps, marks and counters.
#pragma once

#include "client/collector/fibers.hpp"
#include "client/rings/region.hpp"
#include "client/stream/pause.hpp"

namespace tidemark::client {

struct Counter {
    double value = 0;
    std::optional<double> sinceReset;
};
using Counters = std::map<Index, Counter>;

class TimelineReader {
public:
    TimelineReader(Region& region, bool forked, StreamWriter& stream, Dictionary& dictionary,
                   Pause& pause)
        : region_(region),
          forked_(forked),
          stream_(stream),
          dictionary_(dictionary),
          pause_(pause) {}

    void read(AppThread& thread, const Record& record, protocol::Time time);

    // By name. Those past the limit on names are plotted, but cannot be read or added to.
    Counters& counters() { return counters_; }
    Fibers& fibers() { return fibers_; }
    const Fibers& fibers() const { return fibers_; }
    void markInUse() const;

private:
    static constexpr std::size_t kMaxCounters = 16384;
    static constexpr std::size_t kMaxSpanRows = 64;

    void readScope(AppThread& thread, const Record& record, protocol::Time time);
    void readSpan(const Record& record, Index name);
    void readCounter(const Record& record, Index name, protocol::Time time);
    void reportAnomaly(protocol::AnomalyKind kind, AppThread& thread, const Record& record,
                       protocol::Time time);

    Region& region_;
    bool forked_;
    StreamWriter& stream_;
    Dictionary& dictionary_;
    Pause& pause_;
    Fibers fibers_{stream_, dictionary_};
    std::uint64_t steps_ = 0;
    Counters counters_;
    Index spanThread_ = 0;
    std::vector<protocol::Time> spanRowEnds_;
};

}  // namespace tidemark::client
