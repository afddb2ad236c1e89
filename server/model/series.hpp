// A value over time, kept as the extremes of short runs of samples.
#pragma once

#include <algorithm>

#include "protocol/protocol.hpp"
#include "server/model/pyramid.hpp"

namespace tidemark::server {

struct Sample {
    protocol::Time time = 0;
    double value = 0;
};

struct SampleRun {
    protocol::Time begin = 0;
    protocol::Time end = 0;
    double min = 0;
    double max = 0;
    double last = 0;
    // A leaf is `count` of the samples that `chunk` has for this series, from the `first` on. One
    // from a checkpoint's outline has none.
    std::uint32_t chunk = 0;
    std::uint32_t first = 0;
    std::uint32_t count = 0;

    void absorb(const SampleRun& later) {
        end = later.end;
        min = std::min(min, later.min);
        max = std::max(max, later.max);
        last = later.last;
    }
};

using Series = Pyramid<SampleRun>;

// Adds one chunk's samples to a series. A time that goes back is taken as the latest so far.
class SeriesWriter {
public:
    SeriesWriter() = default;
    SeriesWriter(Series& series, std::size_t chunk, double value = 0) : series_(&series) {
        run_ = {.last = value, .chunk = static_cast<std::uint32_t>(chunk)};
        if (!series.empty()) run_.end = series.lastLeaf().end;
    }

    // From now on, `other` changes by the same amounts at the same times. It needs no calls of its
    // own.
    void lead(const SeriesWriter& other) {
        followers_.emplace_back(other.series_, other.run_.last - run_.last);
    }

    [[gnu::always_inline]] void set(protocol::Time time, double value) {
        time = std::max(time, run_.end);
        if (run_.count == 0) {
            run_.begin = time;
            run_.min = run_.max = value;
        }
        run_.absorb({.end = time, .min = value, .max = value, .last = value});
        if (++run_.count == kRunSamples) finish();
    }
    [[gnu::always_inline]] void change(protocol::Time time, double by) {
        set(time, run_.last + by);
    }

    void finish() {
        if (run_.count == 0) return;
        series_->push(run_);
        for (const auto& [series, difference] : followers_) {
            SampleRun run = run_;
            const protocol::Time earliest = series->empty() ? 0 : series->lastLeaf().end;
            for (protocol::Time* time : {&run.begin, &run.end}) *time = std::max(*time, earliest);
            for (double* value : {&run.min, &run.max, &run.last}) *value += difference;
            series->push(run);
        }
        run_.first += std::exchange(run_.count, 0);
    }

private:
    static constexpr std::uint32_t kRunSamples = 256;

    Series* series_ = nullptr;
    SampleRun run_;
    std::vector<std::pair<Series*, double>> followers_;
};

// For a value that no chunk's samples hold, such as a checkpoint's.
inline void addLoneSample(Series& series, const Sample& sample) {
    SeriesWriter writer(series, 0);
    writer.set(sample.time, sample.value);
    writer.finish();
}

}  // namespace tidemark::server
