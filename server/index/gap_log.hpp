// Keeps a capture's gaps, and words them.
#pragma once

#include "server/model/capture.hpp"

namespace tidemark::server {

class GapLog {
public:
    explicit GapLog(Capture& capture) : capture_(capture) {}

    // Numbered chunks are missing after `since`. Until close(), further calls tell of the same gap.
    void openHole(Gap::Kind kind, Time since);
    // Bytes cannot be read; whether they held numbered chunks shows with the next of those.
    void noteDamage(Time since, std::uint64_t offset, const std::string& cause);
    // The stream goes on: from a checkpoint at `time`, whose outline covers the gap's end, or with
    // nothing missing after all.
    void closeAt(Time time, Time outlinedFrom);
    void closeUnbroken();

    void noteLoss(const TimeRange& range, std::uint64_t events);

    void publish();

private:
    struct OpenGap {
        Gap::Kind kind{};
        Time since = 0;
        std::string damage;
        bool hole = false;
    };

    static std::string describe(const OpenGap& gap);

    Capture& capture_;
    std::vector<Gap> closed_;
    std::vector<TimeRange> blindSpots_;
    std::vector<TimeRange> unoutlined_;
    std::optional<OpenGap> open_;
    std::vector<std::pair<TimeRange, std::uint64_t>> losses_;
};

}  // namespace tidemark::server
