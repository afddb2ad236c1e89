// A flipped byte never gets past a checksum, and an inserted one never past a column's length. So
// a capture is taken apart down to one column or one number, and put together again.
#include <algorithm>
#include <random>

#include "protocol/bytes.hpp"
#include "protocol/chunk.hpp"
#include "targets.hpp"

namespace tidemark::fuzz {
namespace {

using protocol::ByteReader;
using protocol::Bytes;
using protocol::ByteView;
using protocol::ChunkKind;

constexpr std::size_t kMostGrowth = 64;
constexpr std::size_t kMostKinds = 20;

std::vector<Bytes> soundChunksOf(ByteView file) {
    std::vector<Bytes> chunks;
    while (!file.empty()) {
        const auto header = protocol::parseChunkHeader(file);
        const bool sound = header && header->chunkBytes() <= file.size() &&
                           protocol::checksumHolds(file.first(header->chunkBytes()));
        if (sound) chunks.emplace_back(file.begin(), file.begin() + header->chunkBytes());
        file = file.subspan(sound ? header->chunkBytes() : 1);
    }
    return chunks;
}

// Each with its length before it. As many as can be found.
std::vector<ByteView> columnsOf(ChunkKind kind, ByteView payload) {
    std::vector<ByteView> columns;
    ByteReader reader(payload);
    const auto unread = [&] { return payload.last(reader.remaining()); };
    try {
        for (int number = kind == ChunkKind::Memory ? 2 : 1; number > 0; --number) reader.varint();
        while (reader.remaining() > 0) {
            reader.varint();
            for (std::uint64_t count = reader.varint(); count > 0; --count) {
                const ByteView from = unread();
                reader.sized();
                columns.push_back(from.first(from.size() - reader.remaining()));
            }
        }
    } catch (const protocol::FormatError&) {
        // An earlier mutation broke the rest.
    }
    return columns;
}

Bytes withPartReplaced(ByteView whole, ByteView part, ByteView replacement) {
    Bytes bytes(whole.data(), part.data());
    protocol::append(bytes, replacement);
    protocol::append(bytes, {part.data() + part.size(), whole.data() + whole.size()});
    return bytes;
}

class Mutator {
public:
    explicit Mutator(unsigned seed) : random_(seed) {}

    void mutate(std::vector<Bytes>& chunks) {
        const std::size_t chosen = below(chunks.size());
        switch (below(32)) {
            case 0: return void(chunks.erase(chunks.begin() + chosen));
            case 1: return chunks[chosen].swap(chunks[below(chunks.size())]);
            case 2: return chunks.push_back(chunks[chosen]);
            default: chunks[chosen] = mutatedChunk(chunks[chosen]);
        }
    }

private:
    std::size_t below(std::size_t limit) { return random_() % limit; }

    Bytes mutatedChunk(ByteView chunk) {
        static protocol::ChunkPacker packer;
        protocol::ChunkHeader header = *protocol::parseChunkHeader(chunk);
        Bytes payload = protocol::unpack(chunk);
        const std::vector<ByteView> columns = columnsOf(header.kind, payload);
        const std::size_t choice = below(32);
        if (choice == 0) {
            header.kind = static_cast<ChunkKind>(below(kMostKinds));
        } else if (choice == 1) {
            header.sequence = edgyNumber();
        } else if (choice < 6 || columns.empty()) {
            payload = mutatedBytes(payload);
        } else {
            const ByteView column = columns[below(columns.size())];
            Bytes sized;
            protocol::appendSized(sized, mutatedBytes(ByteReader(column).sized()));
            payload = withPartReplaced(payload, column, sized);
        }
        return packer.pack(header.kind, header.sequence, {payload});
    }

    Bytes mutatedBytes(ByteView bytes) {
        if (!bytes.empty() && below(3) != 0) return withNumberReplaced(bytes);
        Bytes changed(bytes.begin(), bytes.end());
        changed.resize(bytes.size() + kMostGrowth);
        changed.resize(LLVMFuzzerMutate(changed.data(), bytes.size(), changed.size()));
        return changed;
    }

    Bytes withNumberReplaced(ByteView bytes) {
        std::size_t first = below(bytes.size());
        std::size_t last = first;
        while (first > 0 && bytes[first - 1] >= 0x80) --first;
        while (last + 1 < bytes.size() && bytes[last] >= 0x80) ++last;
        Bytes number;
        protocol::appendVarint(number, edgyNumber());
        return withPartReplaced(bytes, bytes.subspan(first, last + 1 - first), number);
    }

    // A small one, or one beside a power of two.
    std::uint64_t edgyNumber() {
        if (below(2) == 0) return below(12);
        return (std::uint64_t{2} << below(64)) + below(5) - 3;
    }

    std::minstd_rand random_;
};

}  // namespace

Bytes mutateCapture(ByteView file, unsigned seed) {
    std::vector<Bytes> chunks = soundChunksOf(file);
    if (!chunks.empty()) Mutator(seed).mutate(chunks);
    Bytes changed = protocol::preamble();
    for (const Bytes& chunk : chunks) protocol::append(changed, chunk);
    return changed;
}

}  // namespace tidemark::fuzz
