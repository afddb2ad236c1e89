#include "server/source/session/chunk_scanner.hpp"

#include <gtest/gtest.h>
#include <xxhash.h>

#include <algorithm>
#include <random>

#include "protocol/bytes.hpp"
#include "script.hpp"
#include "server/base/error.hpp"

namespace tidemark::test {
namespace {

using namespace protocol;

struct Scan {
    std::vector<Bytes> chunks;
    std::vector<std::pair<std::uint64_t, std::uint64_t>> damage;
};

class ChunkScannerTest : public ::testing::Test {
protected:
    ChunkScannerTest() {
        for (std::uint64_t sequence = 1; sequence <= 5; ++sequence) {
            Bytes noise(40 * sequence);
            for (std::uint8_t& byte : noise) byte = "TIDE"[random() % 4] + (random() % 8 == 0);
            starts.push_back(stream.size());
            stream =
                stream + chunks.emplace_back(packer.pack(ChunkKind::Memory, sequence, {noise}));
        }
        starts.push_back(stream.size());
    }

    // Hands the bytes over in pieces of random size.
    Scan scan(const Bytes& bytes, std::size_t largestPiece = 50) {
        ByteView rest = bytes;
        server::ChunkScanner scanner([&](std::span<std::uint8_t> into) {
            const std::size_t size =
                std::min({rest.size(), into.size(), 1 + random() % largestPiece});
            std::ranges::copy(rest.first(size), into.begin());
            rest = rest.subspan(size);
            return size;
        });
        Scan found;
        while (const auto chunk = scanner.next()) {
            const Bytes& copy = found.chunks.emplace_back(chunk->bytes.begin(), chunk->bytes.end());
            EXPECT_TRUE(
                std::equal(copy.begin(), copy.end(), &bytes[chunk->offset - kPreambleBytes]));
            const auto [offset, size] = chunk->damage;
            if (size > 0) found.damage.emplace_back(offset - kPreambleBytes, size);
        }
        return found;
    }

    std::size_t chunkAt(std::size_t offset) const {
        return std::ranges::upper_bound(starts, offset) - starts.begin() - 1;
    }

    std::mt19937 random{7};
    ChunkPacker packer;
    Bytes stream;
    std::vector<Bytes> chunks;
    std::vector<std::size_t> starts;
};

TEST_F(ChunkScannerTest, ACutAtAnyByteKeepsTheWholeChunksEvenWithSymbolsAppended) {
    const Bytes symbols = packer.pack(ChunkKind::Symbols, 0, encode(Symbols{}));
    for (std::size_t size = 0; size <= stream.size(); ++size) {
        const Bytes cut(stream.begin(), stream.begin() + size);
        std::vector<Bytes> whole(chunks.begin(), chunks.begin() + chunkAt(size));
        EXPECT_EQ(scan(cut).chunks, whole) << size;

        const Scan found = scan(cut + symbols);
        whole.push_back(symbols);
        EXPECT_EQ(found.chunks, whole) << size;
        EXPECT_TRUE(found.damage.empty()) << size;
    }
}

TEST_F(ChunkScannerTest, AFlippedBitCostsOnlyItsOwnChunk) {
    for (std::size_t offset = 0; offset < starts[4]; ++offset) {
        Bytes damaged = stream;
        damaged[offset] ^= 1 << random() % 8;
        const std::size_t hit = chunkAt(offset);
        Scan expected{chunks, {{starts[hit], chunks[hit].size()}}};
        expected.chunks.erase(expected.chunks.begin() + hit);

        const Scan found = scan(damaged);
        EXPECT_EQ(found.chunks, expected.chunks) << offset;
        EXPECT_EQ(found.damage, expected.damage) << offset;
    }
}

TEST_F(ChunkScannerTest, RefusesADecompressionBombButNothingThatItsOwnWriterPacks) {
    const auto repeated = [](const Bytes& chunk) {
        Bytes bytes;
        for (int times = 0; times < 1200; ++times) bytes = std::move(bytes) + chunk;
        return bytes;
    };
    const Bytes zeros(4 << 20);
    for (const ChunkKind kind : {ChunkKind::Definitions, ChunkKind::Memory}) {
        const Bytes padded = packer.pack(kind, 1, {zeros});
        EXPECT_TRUE(unpack(padded) == zeros);
        EXPECT_EQ(scan(repeated(padded), 1 << 20).chunks.size(), 1200U);

        Bytes bomb(padded.begin(), padded.begin() + 24);
        std::fill_n(&bomb[16], 4, 0);  // it now stores nothing
        appendFixed(bomb, XXH3_64bits_withSeed(nullptr, 0, XXH3_64bits(bomb.data(), bomb.size())));
        EXPECT_THROW(scan(repeated(bomb)), server::Error);
    }
}

TEST_F(ChunkScannerTest, GetsThroughAFloodOfFalseHeaders) {
    Bytes header(stream.begin(), stream.begin() + kChunkHeaderBytes);
    header[18] = 0x80;  // it now claims 8 MiB
    Bytes flood;
    while (flood.size() < std::size_t{16} << 20) flood = std::move(flood) + header;
    EXPECT_EQ(scan(flood + stream, 1 << 20).chunks, chunks);
}

}  // namespace
}  // namespace tidemark::test
