// Gaps, duplicates and damage.
#include <gtest/gtest.h>

#include <future>

#include "naive_answers.hpp"
#include "protocol/tables.hpp"
#include "random_app.hpp"
#include "server/base/error.hpp"
#include "server/model/shared_log.hpp"
#include "server/query/address_map.hpp"
#include "server/query/histograms.hpp"
#include "server/query/overview.hpp"
#include "server/query/spans.hpp"
#include "server/query/stacked.hpp"
#include "server/query/tree.hpp"

namespace tidemark::server::test {
namespace {

Bytes repack(const Bytes& chunk, const protocol::Payload& payload) {
    return protocol::ChunkPacker().pack(headerOf(chunk).kind, headerOf(chunk).sequence, payload);
}

template <class T, class Edit>
void editChunk(Bytes& chunk, Edit edit) {
    T contents = protocol::decode<T>(protocol::unpack(chunk));
    edit(contents);
    chunk = repack(chunk, protocol::encode(contents));
}

bool mentions(const std::string& text, const char* words) {
    return text.find(words) != std::string::npos;
}

class Sequence : public testing::Test {
protected:
    Sequence() {
        app.runWhole(1200);
        chunks = app.writer.chunks;
        starts = placesOf(chunks, ChunkKind::CheckpointStart);
    }

    // Returns the gaps.
    std::vector<Gap> expectExactEnd(const Capture& capture) const {
        EXPECT_TRUE(overviewOf(capture).ended);
        for (const BlockSet& set : {BlockSet{}, BlockSet{BlockSet::Kind::LiveAtPeak}})
            EXPECT_EQ(tableOf(findHolders(capture, set, Grouping::Label)),
                      holdersOf(app.writer.model, set));
        return overviewOf(capture).gaps;
    }

    RandomApp app{5};
    Chunks chunks;
    std::vector<std::size_t> starts;
};

TEST(Totals, ThatWouldWrapRefuseTheCapture) {
    const auto expectRefusal = [](const Chunks& chunks, const char* cause) {
        try {
            captureOf(chunks);
            ADD_FAILURE() << "it was read, although " << cause;
        } catch (const Error& error) {
            EXPECT_TRUE(mentions(error.what(), cause)) << error.what();
        }
    };
    StreamWriter writer;
    writer.pool({1, "pool"});
    const protocol::Id thread = writer.thread("main");
    const std::size_t site = writer.site("large", 1);
    // Their 2^64 bytes would read as none.
    for (int block = 0; block < 65536; ++block)
        writer.release(writer.allocate(site, protocol::kMaxBlockBytes, 16, thread), thread);
    writer.flush();
    expectRefusal(writer.chunks, "the sizes of its blocks add up to more than 2^63-1");

    StreamWriter losses;
    losses.timeline.losses.assign(4, {0, std::uint64_t{1} << 62});
    losses.flush();
    expectRefusal(losses.chunks, "its lost events add up to more than 2^63-1");
}

TEST_F(Sequence, ChunksThatComeAgainAreIgnored) {
    Reader reader;
    reader.read(std::span(chunks).first(starts[1] + 3));
    reader.read(without(chunks, 1, starts[0]));
    EXPECT_TRUE(expectExactEnd(*reader.snapshot()).empty());
    EXPECT_EQ(overviewOf(*reader.snapshot()).events, app.writer.model.events.size());
}

TEST_F(Sequence, AHoleThatIsFilledLeavesNoGap) {
    Reader reader;
    reader.read(without(without(chunks, 10, chunks.size()), 4, 6));
    EXPECT_EQ(overviewOf(*reader.snapshot()).gaps.size(), 1U);
    reader.read(chunks);
    EXPECT_TRUE(expectExactEnd(*reader.snapshot()).empty());
}

TEST_F(Sequence, AnyOneChunkBeforeTheLastCheckpointMayBeMissing) {
    for (std::size_t missing = 1; missing < starts[2]; ++missing)
        EXPECT_EQ(expectExactEnd(*captureOf(without(chunks, missing, missing + 1))).size(), 1U);
}

TEST_F(Sequence, ABrokenCheckpointIsPassedOverForTheNext) {
    editChunk<protocol::LiveBlocks>(chunks[starts[0] + 2],
                                    [](auto& live) { ++live.blocks[0].size; });
    const auto gaps = expectExactEnd(*captureOf(without(chunks, 1, starts[0])));
    ASSERT_EQ(gaps.size(), 1U);
    EXPECT_EQ(gaps[0].kind, Gap::Kind::Damaged);
}

TEST(CheckpointOutline, OneThatHidesThePeakIsDamage) {
    RandomApp app(5);
    app.writer.outlines = true;
    app.runWhole(1200);
    Chunks chunks = app.writer.chunks;
    editChunk<protocol::CheckpointEnd>(
        chunks[placesOf(chunks, ChunkKind::CheckpointEnd)[0]],
        [](auto& end) { end.outline[1].max = end.total.peakBytes + 1; });
    const CapturePtr capture = captureOf(without(chunks, 1, 2));
    ASSERT_EQ(overviewOf(*capture).gaps.size(), 1U);
    EXPECT_TRUE(mentions(overviewOf(*capture).gaps[0].description, "outline"));
}

TEST(CheckpointOutline, SteppingBackOverItFindsTheLastEventBeforeTheGap) {
    RandomApp app(5);
    app.writer.outlines = true;
    app.runWhole(6000);
    const Chunks& chunks = app.writer.chunks;
    const std::size_t missing = placesOf(chunks, ChunkKind::CheckpointEnd).at(1) + 1;
    const CapturePtr capture = captureOf(without(chunks, missing, missing + 1));
    const CapturePtr before = captureOf(without(chunks, missing, chunks.size()));
    const Time inGap = overviewOf(*capture).gaps.at(0).range.end - 1;
    EXPECT_EQ(adjacentEvent(*capture, 1, inGap, false).value().time,
              adjacentEvent(*before, 1, inGap, false).value().time);
}

TEST(SharedLog, ACopyReadsItsItemsWhileTheyMoveToDisk) {
    SharedLog<std::uint64_t> log;
    const auto growTo = [&](std::size_t size) {
        while (log.size() < size) log.push(log.size() * 7);
    };
    const auto wrongItemsOf = [](const SharedLog<std::uint64_t>& items) {
        std::size_t wrong = 0;
        for (std::size_t index = 0; index < items.size(); ++index)
            wrong += items[index] != index * 7 ? 1 : 0;
        return wrong;
    };
    growTo(100'000);
    std::future<std::size_t> wrongInCopy = std::async(std::launch::async, wrongItemsOf, log);
    growTo(400'000);
    EXPECT_EQ(wrongInCopy.get(), 0U);
    EXPECT_EQ(wrongItemsOf(log), 0U);
}

TEST_F(Sequence, WithNoCheckpointAfterAGapTheFiguresStopAndSaySo) {
    const std::size_t missing = starts[2] + 9;
    const CapturePtr capture = captureOf(without(chunks, missing, missing + 1));
    const CapturePtr before = captureOf(without(chunks, missing, chunks.size()));
    EXPECT_FALSE(overviewOf(*capture).ended);
    EXPECT_EQ(overviewOf(*capture).total, overviewOf(*before).total);
    EXPECT_NE(findHolders(*capture, {}, Grouping::Label).caveat, "");
}

TEST_F(Sequence, DamageBetweenChunksIsShownButCostsNothing) {
    Reader reader;
    reader.read(std::span(chunks).first(5));
    reader.store().noteDamage(1234, 56);
    reader.read(std::span(chunks).subspan(5));
    const auto gaps = expectExactEnd(*reader.snapshot());
    ASSERT_EQ(gaps.size(), 1U);
    EXPECT_TRUE(mentions(gaps[0].description, "byte 1234")) << gaps[0].description;
    EXPECT_EQ(overviewOf(*reader.snapshot()).events, app.writer.model.events.size());
}

TEST_F(Sequence, AnotherRecordingIsNotMixedIn) {
    editChunk<protocol::Process>(chunks[0], [](auto& process) { ++process.recordingId; });
    Reader reader;
    reader.read(std::span(app.writer.chunks).first(starts[0]));
    const protocol::Totals before = overviewOf(*reader.snapshot()).total;
    reader.read(chunks);
    EXPECT_EQ(overviewOf(*reader.snapshot()).total, before);
    EXPECT_EQ(overviewOf(*reader.snapshot()).gaps.size(), 1U);
}

TEST_F(Sequence, ForgottenSitesAreOwnedUpTo) {
    StreamWriter writer;
    writer.allocate(writer.site("kept", 1), 100, 0x10);
    writer.release(writer.allocate(writer.site("forgotten", 1), 8, 0x20));
    writer.checkpoint();
    Bytes& states = writer.chunks[placesOf(writer.chunks, ChunkKind::SiteStates)[0]];
    editChunk<protocol::SiteStates>(states, [](auto& all) { all.sites.pop_back(); });
    const std::size_t start = placesOf(writer.chunks, ChunkKind::CheckpointStart)[0];
    const CapturePtr capture = captureOf(without(writer.chunks, 1, start));
    EXPECT_NE(findHolders(*capture, {BlockSet::Kind::Allocated}, Grouping::Label).caveat, "");
    EXPECT_EQ(findHolders(*capture, {}, Grouping::Label).caveat, "");
}

TEST_F(Sequence, AFileThatChangedGivesAnError) {
    Reader reader;
    reader.read(chunks);
    reader.overwrite(Bytes(100'000, 0), 0);
    EXPECT_THROW(memoryCurve(*reader.snapshot(), {}, {{0, app.writer.now}, 2000}), Error);
}

TEST_F(Sequence, AStopRequestCancels) {
    const CapturePtr capture = captureOf(chunks);
    std::stop_source stop;
    stop.request_stop();
    const Viewport view{{0, app.writer.now}, 100};
    EXPECT_THROW(memoryCurve(*capture, {}, view, stop.get_token()), Cancelled);
    EXPECT_THROW(findHolders(*capture, {}, Grouping::Label, stop.get_token()), Cancelled);
    EXPECT_THROW(findLifetimes(*capture, view, 4, {}, stop.get_token()), Cancelled);
    EXPECT_THROW(findSteps(*capture, view, stop.get_token()), Cancelled);
}

// A checkpoint that the store had no need of is checked only by the query that starts from it.
void askBlockByBlock(const Capture& capture, const Viewport& view) try {
    stackedCurves(capture, {.grouping = Grouping::Thread}, view);
    findHistograms(capture, {BlockSet::Kind::LiveAtPeak});
    buildTree(capture, {BlockSet::Kind::LiveAtPeak}, {Grouping::Thread});
    addressMapOf(capture, 4, view.range.end / 2);
} catch (const Error& error) {
    EXPECT_TRUE(
        std::string_view(error.what()).starts_with("a checkpoint of the capture is damaged"));
}

TEST(BadCheckpoint, CannotBringBackAFreedBlock) {
    StreamWriter writer;
    StreamWriter other;
    for (StreamWriter* each : {&writer, &other}) {
        const std::size_t site = each->site("a", 1);
        for (const std::uint64_t address : {0x10, 0x20}) each->allocate(site, 8, address);
        each->release(each == &writer ? 0 : 1);
        each->flush();
    }
    other.checkpoint();
    const std::size_t start = placesOf(other.chunks, ChunkKind::CheckpointStart)[0];
    writer.chunks.insert(writer.chunks.end(), other.chunks.begin() + start, other.chunks.end());
    const CapturePtr capture = captureOf(writer.chunks);
    EXPECT_NE(overviewOf(*capture).gaps.at(0).description.find("was freed"), std::string::npos);
    EXPECT_EQ(listBlocks(*capture, {}, sitesOf(*capture), 9).at(0).id, 2U);
}

// The checksum holds, so only the store's own checks stand in the way.
TEST_F(Sequence, ScrambledPayloadsLeaveAConsistentCapture) {
    for (int round = 0; round < 600; ++round) {
        Chunks stream = round % 2 == 0 ? chunks : without(chunks, 1, starts[0]);
        Bytes& chunk = stream[1 + app.below(round % 2 == 0 ? stream.size() - 1 : 8)];
        Bytes payload = protocol::unpack(chunk);
        payload[app.below(payload.size())] ^= 1 + app.below(255);
        chunk = repack(chunk, {payload});

        const CapturePtr capture = captureOf(stream);
        const Viewport view{{0, overviewOf(*capture).end}, 50};
        std::uint64_t count = 0;
        for (const PoolInfo& pool : overviewOf(*capture).pools) count += pool.totals.liveCount();
        std::uint64_t listed = 0;
        for (const Block& block : listBlocks(*capture, {}, sitesOf(*capture), 100'000))
            listed += describeSite(*capture, block.site).counting.weight;
        ASSERT_EQ(listed, count);
        findLifetimes(*capture, view, 5, {});
        findHolders(*capture, {BlockSet::Kind::LiveAtTime, {view.range.end / 2}}, Grouping::Stack);
        findSpans(*capture, {0}, view);
        anomalyGroups(*capture);
        zoneSummaries(*capture);
        if (round % 5 == 0) askBlockByBlock(*capture, view);
    }
}

TEST(BadMemoryChunk, ChangesNothingAndNamesItsFault) {
    StreamWriter writer;
    writer.now = 1000;
    const std::size_t site = writer.site("a", 1);
    for (const std::uint64_t address : {0x10, 0x20, 0x30}) writer.allocate(site, 8, address);
    writer.release(2);
    writer.flush();
    const Id id = writer.model.sites[site].id;
    const std::uint64_t sequence = headerOf(writer.chunks.back()).sequence + 1;

    using Encoder = protocol::MemoryEncoder;
    const auto expectFault = [&](const char* fault, const std::function<void(Encoder&)>& spoil,
                                 BlockId firstBlock = 4, Time time = 1000) {
        Encoder encoder(firstBlock);
        encoder.release(time, 1, id, 0x10, 8, 1);
        spoil(encoder);
        Chunks stream = writer.chunks;
        stream.push_back(
            protocol::ChunkPacker().pack(ChunkKind::Memory, sequence, encoder.finish()));
        const CapturePtr capture = captureOf(stream);
        const Gap& gap = overviewOf(*capture).gaps.at(0);
        EXPECT_EQ(gap.kind, Gap::Kind::Damaged);
        EXPECT_TRUE(mentions(gap.description, fault)) << gap.description;
        EXPECT_EQ(overviewOf(*capture).total.liveBytes(), 16U);

        Encoder good(4);
        good.release(1000, 1, id, 0x10, 8, 1);
        stream.push_back(protocol::ChunkPacker().pack(ChunkKind::Memory, sequence, good.finish()));
        EXPECT_EQ(overviewOf(*captureOf(stream)).total.liveBytes(), 8U) << fault;
    };
    expectFault("not live", [&](Encoder& e) { e.release(1000, 1, id, 0x10, 8, 1); });
    expectFault("not live", [&](Encoder& e) { e.release(1000, 1, id, 0x30, 8, 3); });
    expectFault("another size", [&](Encoder& e) { e.release(1000, 1, id, 0x20, 9, 2); });
    expectFault("site 77", [&](Encoder& e) { e.allocate(1000, 1, 77, 0x40, 8); });
    expectFault("thread 77", [&](Encoder& e) { e.allocate(1000, 77, id, 0x40, 8); });
    expectFault("freed twice", [&](Encoder& e) {
        e.allocate(1000, 1, id, 0x40, 8);
        for (int times = 0; times < 2; ++times) e.release(1000, 1, id, 0x40, 8, 4);
    });
    const auto nothing = [](Encoder&) {};
    expectFault("do not follow", nothing, BlockId{1} << 60);
    expectFault("time goes back", nothing, 4, 900);
}

}  // namespace
}  // namespace tidemark::server::test
