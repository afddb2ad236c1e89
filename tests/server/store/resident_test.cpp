// Samples and breakdowns of resident memory.
#include <gmock/gmock.h>

#include <random>

#include "server/query/overview.hpp"
#include "server/query/resident.hpp"
#include "stream_writer.hpp"

namespace tidemark::server::test {
namespace {

using testing::HasSubstr;

ResidentBreakdown breakdownOf(ResidentMoment moment, std::uint64_t bytes) {
    return {{.time = 5, .moment = moment}, {{ResidentKind::OpaqueHeap, "Go heap", bytes}}};
}

TEST(ResidentSamples, EachColumnHasTheHighestSampleThatHoldsInIt) {
    std::mt19937_64 random(16);
    StreamWriter writer;
    std::vector<ResidentSample> samples(3000);
    for (std::size_t index = 0; index < samples.size(); ++index) {
        ResidentSample& sample = samples[index];
        sample.time = writer.now += 2 + 2 * static_cast<Time>(random() % 40);
        for (std::uint64_t& bytes : sample.bytes) bytes = random() % (std::uint64_t{1} << 40);
        writer.timeline.resident.push_back(sample);
        if (random() % (index < 1000 ? 5 : 700) == 0) writer.flush();
    }
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);

    for (int round = 0; round < 40; ++round) {
        // Samples have even times and columns odd edges, so none lies on an edge.
        const Time begin = (static_cast<Time>(random() % writer.now) - 1000) | 1;
        const Time width = Time{2} << random() % 13;
        const int columns = 1 + static_cast<int>(random() % 30);
        const ResidentCurve curve =
            residentCurve(*capture, {{begin, begin + width * columns}, columns});
        ASSERT_EQ(curve.size(), columns);
        for (int column = 0; column < columns; ++column) {
            const Time left = begin + width * column;
            const ResidentSample* highest = nullptr;
            for (const ResidentSample& sample : samples) {
                if (sample.time > left + width || left > writer.now) break;
                if (sample.time < left || highest == nullptr || sample.total() > highest->total())
                    highest = &sample;
            }
            ASSERT_EQ(curve[column].has_value(), highest != nullptr) << round << ' ' << column;
            if (highest == nullptr) continue;
            EXPECT_EQ(curve[column].value().time, highest->time);
            EXPECT_EQ(curve[column].value().bytes, highest->bytes);
        }
    }
    const ResidentRun all = allResidentSamples(*capture).value();
    EXPECT_EQ(all.highest.time, std::ranges::max(samples, {}, &ResidentSample::total).time);
    EXPECT_EQ(all.last.bytes, samples.back().bytes);
}

TEST(ResidentSamples, AnImpossibleSizeIsDamage) {
    StreamWriter writer;
    writer.timeline.resident.push_back({.bytes = {~std::uint64_t{0}, 2}});
    writer.end();
    const CapturePtr capture = captureOf(writer.chunks);
    EXPECT_FALSE(allResidentSamples(*capture));
    EXPECT_THAT(overviewOf(*capture).gaps.at(0).description, HasSubstr("256 TiB"));
}

TEST(ResidentBreakdowns, ALateReaderGetsThoseAfterTheCheckpointWithItsOwnSites) {
    StreamWriter writer;
    const std::size_t site = writer.site("pins", 1);
    writer.allocate(site, 10, 4096);
    writer.timeline.resident.push_back({writer.now = 100, {7}});
    writer.breakdown(breakdownOf(ResidentMoment::Peak, 1));
    writer.now = 1000;
    writer.checkpoint();
    writer.breakdown(breakdownOf(ResidentMoment::Peak, 2));
    ResidentBreakdown mostFree = breakdownOf(ResidentMoment::MostFree, 3);
    mostFree.pins = {{writer.model.sites[site].id, 1, 10, 4000}};
    writer.breakdown(mostFree);
    writer.end();

    const std::size_t checkpoint = placesOf(writer.chunks, ChunkKind::CheckpointStart).at(0);
    for (const Chunks& chunks : {writer.chunks, without(writer.chunks, 1, checkpoint)}) {
        const CapturePtr capture = captureOf(chunks);
        EXPECT_EQ(residentBreakdown(*capture, ResidentMoment::Last), nullptr);
        EXPECT_EQ(residentBreakdown(*capture, ResidentMoment::Peak)->total(), 2U);
        const BreakdownPtr kept = residentBreakdown(*capture, ResidentMoment::MostFree);
        EXPECT_EQ(nameOf(kept->parts.at(0)), "Go heap");
        EXPECT_EQ(describeSite(*capture, kept->pins.at(0).site).label, "pins");
        EXPECT_EQ(residentCurve(*capture, {{200, 300}, 1}).at(0).has_value(),
                  chunks.size() == writer.chunks.size());
    }
}

TEST(ResidentBreakdowns, TheLastOneStandsInForASampleAfterAGap) {
    StreamWriter writer;
    writer.timeline.resident.push_back({writer.now = 100, {7}});
    writer.now = 1000;
    writer.checkpoint();
    writer.breakdown(breakdownOf(ResidentMoment::Last, 7));
    writer.now = 2000;
    writer.end();
    const std::size_t checkpoint = placesOf(writer.chunks, ChunkKind::CheckpointStart).at(0);
    const CapturePtr late = captureOf(without(writer.chunks, 1, checkpoint));
    EXPECT_EQ(residentCurve(*late, {{1500, 1600}, 1}).at(0).value().total(), 7U);
}

TEST(ResidentBreakdowns, ABadOneIsReportedAndCostsNoEvent) {
    using Spoil = void (*)(ResidentBreakdown&);
    const std::vector<std::pair<const char*, Spoil>> faults{
        {"site 999 is used", [](ResidentBreakdown& bad) { bad.pins = {{999}}; }},
        {"have no site", [](ResidentBreakdown& bad) { bad.pins = {{0}}; }},
        {"256 TiB", [](ResidentBreakdown& bad) { bad.parts[0].bytes = ~std::uint64_t{0}; }},
        {"1,024 parts", [](ResidentBreakdown& bad) { bad.parts.resize(2000); }},
        {"4,096 bytes", [](ResidentBreakdown& bad) { bad.parts[0].name.resize(5000); }},
        {"36 years", [](ResidentBreakdown& bad) { bad.info.time = Time{1} << 62; }},
        {"out of range", [](ResidentBreakdown& bad) { bad.info.moment = ResidentMoment{9}; }}};
    for (const auto& [cause, spoil] : faults) {
        StreamWriter writer;
        ResidentBreakdown breakdown = breakdownOf(ResidentMoment::Peak, 1);
        writer.breakdown(breakdown);
        breakdown.parts[0].bytes = 2;
        spoil(breakdown);
        writer.breakdown(breakdown);
        writer.allocate(writer.site("later", 1), 10, 4096);
        writer.end();
        const CapturePtr capture = captureOf(writer.chunks);
        const Overview& overview = overviewOf(*capture);
        EXPECT_THAT(overview.gaps.at(0).description, HasSubstr(cause));
        EXPECT_TRUE(overview.ended);
        EXPECT_EQ(overview.total.allocatedBytes, 10U);
        EXPECT_EQ(residentBreakdown(*capture, ResidentMoment::Peak)->total(), 1U);
    }
}

}  // namespace
}  // namespace tidemark::server::test
