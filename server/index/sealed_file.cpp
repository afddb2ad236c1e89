#include "server/index/sealed_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <future>

#include "server/base/file.hpp"
#include "server/base/hash.hpp"

namespace tidemark::server {
namespace {

// The checksum is a sum over pieces, so that several threads can work it out.
constexpr std::size_t kSealedPieceBytes = std::size_t{256} << 10;
constexpr std::size_t kCheckingThreads = 4;
constexpr std::uint64_t kLeastBytesForThreads = std::uint64_t{16} << 20;

// It follows the contents.
struct Seal {
    std::uint64_t key = 0;
    std::uint64_t checksum = 0;
};

std::span<std::uint8_t> bytesOfSeal(Seal& seal) {
    return {reinterpret_cast<std::uint8_t*>(&seal), sizeof seal};
}

std::uint64_t checksumOfPiece(protocol::ByteView piece, std::uint64_t offset) {
    return XXH3_64bits(piece.data(), piece.size()) * (2 * offset + 1);
}

// Reads the file and not its mapping, whose pages would then count as this process's memory.
std::uint64_t checksumOf(const File& file, std::uint64_t bytes) {
    const auto sumFrom = [&](std::uint64_t first) {
        protocol::Bytes buffer;
        std::uint64_t sum = 0;
        for (std::uint64_t offset = first; offset < bytes;
             offset += kCheckingThreads * kSealedPieceBytes) {
            buffer.resize(std::min<std::uint64_t>(kSealedPieceBytes, bytes - offset));
            file.read(offset, buffer);
            sum += checksumOfPiece(buffer, offset);
        }
        return sum;
    };
    const std::launch policy = bytes < kLeastBytesForThreads
                                   ? std::launch::deferred
                                   : std::launch::async | std::launch::deferred;
    std::array<std::future<std::uint64_t>, kCheckingThreads> parts;
    for (std::size_t part = 0; part < parts.size(); ++part)
        parts[part] = std::async(policy, sumFrom, part * kSealedPieceBytes);
    std::uint64_t sum = 0;
    for (std::future<std::uint64_t>& part : parts) sum += part.get();
    return sum;
}

std::uint64_t fill(File& file, std::uint64_t key, std::uint64_t mostBytes, const Transfer& save) {
    Seal seal{mixHash(kIndexVersion, key)};
    protocol::Bytes piece;
    std::uint64_t offset = 0;
    const auto flush = [&] {
        if (offset + piece.size() + sizeof seal > mostBytes)
            throw Error(file.name() + " is too large for the cache");
        file.write(offset, piece);
        seal.checksum += checksumOfPiece(piece, offset);
        offset += piece.size();
        piece.clear();
    };
    Archive archive([&](protocol::ByteView bytes) {
        while (!bytes.empty()) {
            const std::size_t taken = std::min(bytes.size(), kSealedPieceBytes - piece.size());
            piece.insert(piece.end(), bytes.data(), bytes.data() + taken);
            bytes = bytes.subspan(taken);
            if (piece.size() == kSealedPieceBytes) flush();
        }
    });
    save(archive);
    if (!piece.empty()) flush();
    file.write(offset, bytesOfSeal(seal));
    return seal.checksum;
}

}  // namespace

// It needs no fsync: what a power cut leaves of it fails the checksum.
std::uint64_t writeSealed(const std::filesystem::path& path, std::uint64_t key,
                          std::uint64_t mostBytes, const Transfer& save) {
    std::string draft = path.string() + ".XXXXXX";
    File file(::mkostemp(draft.data(), O_CLOEXEC), path);
    if (!file.isOpen()) throwSystemError("create", file.name());
    try {
        const std::uint64_t checksum = fill(file, key, mostBytes, save);
        if (::rename(draft.c_str(), path.c_str()) != 0) throwSystemError("create", file.name());
        return checksum;
    } catch (...) {
        ::unlink(draft.c_str());
        throw;
    }
}

void MappedFile::releasePages() const { ::madvise(start.get(), bytes, MADV_DONTNEED); }

MappedFile readSealed(const std::filesystem::path& path, std::uint64_t key, const Transfer& load) {
    const File file = File::openToRead(path);
    const struct stat status = file.status();
    Seal seal;
    if (status.st_uid != ::geteuid() || static_cast<std::uint64_t>(status.st_size) <= sizeof seal)
        throw Error(file.name() + " is not a file of this user's cache");
    const std::uint64_t bytes = status.st_size - sizeof seal;
    file.read(bytes, bytesOfSeal(seal));
    if (seal.key != mixHash(kIndexVersion, key)) throw Error(file.name() + " is out of date");
    if (seal.checksum != checksumOf(file, bytes)) throw Error(file.name() + " is damaged");

    void* start = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.descriptor(), 0);
    if (start == MAP_FAILED) throwSystemError("map", file.name());
    MappedFile mapped{seal.checksum, {start, [bytes](void* all) { ::munmap(all, bytes); }}, bytes};
    Archive archive({static_cast<const std::uint8_t*>(start), bytes}, mapped.start);
    load(archive);
    return mapped;
}

}  // namespace tidemark::server
