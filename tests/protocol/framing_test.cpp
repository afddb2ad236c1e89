// Chunks, tables and the handshake.
#include <gtest/gtest.h>

#include <limits>

#include "protocol/bytes.hpp"
#include "protocol/handshake.hpp"
#include "protocol/records.hpp"
#include "protocol/tables.hpp"

namespace tidemark::protocol {
namespace {

TEST(Chunk, AnyFlippedBitIsNoticed) {
    const Payload payload = encode(Process{.pid = 7, .name = "app"});
    const Bytes chunk = ChunkPacker().pack(ChunkKind::Process, 0, payload);
    EXPECT_EQ(unpack(chunk), payload.bytes);
    for (std::size_t bit = 0; bit < chunk.size() * 8; ++bit) {
        Bytes damaged = chunk;
        damaged[bit / 8] ^= 1U << bit % 8;
        EXPECT_THROW(unpack(damaged), FormatError) << bit;
    }
}

TEST(Chunk, AMarkerIsFoundAlsoWhenItIsCutOff) {
    EXPECT_EQ(findChunkMarker(bytesOf("..TIxTIDE..")), 5U);
    EXPECT_EQ(findChunkMarker(bytesOf("....TID")), 4U);
    EXPECT_EQ(findChunkMarker(bytesOf("....")), 4U);
}

TEST(Chunk, OtherFilesAndNewerFormatsAreRefused) {
    Bytes start = preamble();
    EXPECT_NO_THROW(checkPreamble(start));
    ++start[8];
    EXPECT_THROW(checkPreamble(start), FormatError);
    EXPECT_THROW(checkPreamble(bytesOf("timestamp,size")), FormatError);
    EXPECT_THROW(checkPreamble({}), FormatError);
}

TEST(Tables, ExtremeValuesComeBackWhole) {
    using Times = std::numeric_limits<Time>;
    const Gpu written{{{GpuWorkKind::Copy, INT32_MIN, UINT64_MAX, 1, Times::max(), Times::min(), 0},
                       {GpuWorkKind::Kernel, INT32_MAX, 0, 2, Times::min(), Times::max(), 9}}};
    const Gpu read = decode<Gpu>(encode(written).bytes);
    ASSERT_EQ(read.work.size(), 2U);
    for (std::size_t row = 0; row < 2; ++row) {
        const auto fields = [](const GpuWork& w) {
            return std::tie(w.kind, w.device, w.stream, w.name, w.start, w.duration, w.bytes);
        };
        EXPECT_TRUE(fields(read.work[row]) == fields(written.work[row]));
    }
}

TEST(Tables, UnknownColumnsAndTablesAreSkippedAndMissingOnesDefault) {
    // Two tables; the first has one row and two columns.
    const Bytes newer = {2, 1, 2, 1, 10, 2, 0xAA, 0xBB, 1, 1, 1, 5};
    EXPECT_EQ(decode<End>(newer).time, 5);
    const Bytes older = {1, 1, 1, 1, 10};
    const auto start = decode<CheckpointStart>(older);
    EXPECT_EQ(start.time, 5);
    EXPECT_EQ(start.nextBlock, 1U);
}

TEST(Tables, ValuesPastTheLimitsAreRefused) {
    const auto refuses = [](const Definitions& definitions) {
        EXPECT_THROW(decode<Definitions>(encode(definitions).bytes), FormatError);
    };
    refuses({.pools = {{.id = kMaxPools}}});
    refuses({.pools = {{.id = 1, .kind = static_cast<PoolKind>(9)}}});
    refuses({.wholeStacks = {{1, {1}, {}}}});
    refuses({.wholeStacks = {{1, std::vector<Id>(kMaxWholeStackFrames + 1),
                              std::vector<Id>(kMaxWholeStackFrames + 1)}}});
    const Bytes billionsOfRows = {1, 0xFF, 0xFF, 0xFF, 0xFF, 0x0F, 0};
    EXPECT_THROW(decode<LiveBlocks>(billionsOfRows), FormatError);
}

TEST(Handshake, EndpointsReadAsPeopleWriteThem) {
    EXPECT_EQ(parseEndpoint("render-3:8187"), (Endpoint{"render-3", 8187}));
    EXPECT_EQ(parseEndpoint(":9"), (Endpoint{"127.0.0.1", 9}));
    EXPECT_EQ(parseEndpoint("[::1]:9"), (Endpoint{"::1", 9}));
    EXPECT_EQ(toString({"::1", 9}), "[::1]:9");
    for (const char* const text : {"", "8187", "a:", "a:70000", "a:-1", "a:1x", "::1", "dir/a:1"})
        EXPECT_EQ(parseEndpoint(text), std::nullopt) << text;
}

TEST(Handshake, OnlyTheWholeTokenMatches) {
    EXPECT_TRUE(tokensMatch("abc", "abc"));
    for (const char* const token : {"", "ab", "abd", "abcabc"})
        EXPECT_FALSE(tokensMatch("abc", token)) << token;
}

}  // namespace
}  // namespace tidemark::protocol
