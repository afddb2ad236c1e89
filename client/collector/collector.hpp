// Turns a region's rings into a stream: order, pair, encode. It decides when to flush, to forget
// and to write a checkpoint. It shares nothing with the app but the region.
#pragma once

#include <memory>

#include "client/collector/sink.hpp"
#include "client/rings/region.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

class Collector {
public:
    Collector(Region& region, const protocol::Process& process, std::vector<Sink*> sinks);
    ~Collector();

    // Reads all that has been published.
    void drain();
    // Sleeps until there is much to read, it is time to flush, or Region::wakeCollector() is
    // called. `doorbell` is the region's, read before the last drain.
    void sleep(std::uint32_t doorbell);
    // Drains, and flushes. If the app `ended` in good order, marks the stream as whole.
    void finish(bool ended);

private:
    class Pipeline;
    std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace tidemark::client
