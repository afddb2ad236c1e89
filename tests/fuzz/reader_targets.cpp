#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "protocol/bytes.hpp"
#include "server/base/error.hpp"
#include "server/index/stored_index.hpp"
#include "server/query/overview.hpp"
#include "server/source/import/import.hpp"
#include "server/source/session/capture_file.hpp"
#include "server/source/session/file_chunks.hpp"
#include "server/source/session/last_checkpoint.hpp"
#include "targets.hpp"

namespace tidemark::fuzz {
namespace {

server::File fileInMemory(protocol::ByteView contents) {
    server::File file(memfd_create("fuzz", 0), "input");
    file.write(0, contents);
    return file;
}

// SQLite opens files by name. This one lies in the working folder.
server::File fileWithName(protocol::ByteView contents) {
    server::File file(open("input", O_RDWR | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR), "input");
    file.write(0, contents);
    return file;
}

// As a session would, but without looking for the binaries that the capture names.
server::CapturePtr indexed(protocol::ByteView bytes) {
    const auto file = std::make_shared<server::CaptureFile>(fileInMemory(bytes));
    server::Store store(file);
    // The first picture, which only a long file would get.
    server::LastCheckpointReader(*file).follow(store, [](const server::ScannedChunk& /*chunk*/) {});
    if (const server::CapturePtr picture = store.preview()) askQuestions(*picture);
    store.startOver();

    server::FileIndexer indexer(file->file(), store);
    // A viewer takes snapshots on the way.
    for (int chunks = 1; indexer.next(file->size()); ++chunks)
        if (chunks % 5 == 0) store.snapshot();
    store.codeInUse();
    return store.snapshot();
}

// An export can tell of a gap, and the figures that it gives after one are checked only on reading.
bool tellsOfGap(protocol::ByteView file) {
    const std::string_view text = protocol::textOf(file);
    return strcasestr(std::string(text).c_str(), "gap") != nullptr;
}

// Changes one byte, or the length.
void damage(const std::filesystem::path& path, std::minstd_rand& random) {
    const std::uint64_t size = file_size(path);
    const std::uint64_t place = random() % size;
    if (random() % 3 == 0) return resize_file(path, random() % 2 == 0 ? place : size + 1 + place);
    server::File file(open(path.c_str(), O_RDWR), path);
    protocol::Bytes byte = file.read(place, 1);
    byte[0] ^= 1 + random() % 255;
    file.write(place, byte);
}

server::StoredIndex indexOfInput(const server::IndexCache& cache) {
    return {cache, "input", server::CaptureFile("input").version().value()};
}

}  // namespace

void storeIndex(protocol::ByteView file) {
    const server::IndexCache cache(std::filesystem::absolute("indexes"), std::uint64_t{1} << 30);
    const server::Transfer nothing = [](server::Archive& /*archive*/) {};
    std::minstd_rand random(std::hash<std::string_view>()(protocol::textOf(file)));
    try {
        const auto chunks = std::make_shared<server::CaptureFile>(fileInMemory(file));
        const server::CapturePtr built = indexed(file);
        fileWithName(file);
        if (!indexOfInput(cache).save(*built, nothing)) reportBreach("an index can be stored");
        if (const server::CapturePtr loaded = indexOfInput(cache).load(chunks, nothing);
            loaded && overviewOf(*loaded).total == overviewOf(*built).total)
            askQuestions(*loaded);
        else
            reportBreach("a stored index loads as it was");
        damage(random() % 2 == 0 ? "input" : cache.entryOf("input") / "index", random);
        if (indexOfInput(cache).load(chunks, nothing))
            reportBreach("a stale or damaged index is not used");
    } catch (const server::Error&) {
        // Refused, with a message.
    }
}

void readCapture(protocol::ByteView file) {
    try {
        askQuestions(*indexed(file));
    } catch (const server::Error&) {
        // Refused, with a message.
    }
}

std::optional<protocol::Bytes> imported(protocol::ByteView file) {
    const bool isDatabase = protocol::textOf(file).starts_with("SQLite");
    server::File output = fileInMemory({});
    try {
        server::importFile(isDatabase ? fileWithName(file) : fileInMemory(file), output);
    } catch (const server::Error&) {
        return std::nullopt;
    }
    return output.read(0, output.status().st_size);
}

void importAndRead(protocol::ByteView file) {
    const std::optional<protocol::Bytes> bytes = imported(file);
    if (!bytes) return;
    if (std::ranges::equal(*bytes, file)) return readCapture(file);
    const server::CapturePtr capture = indexed(*bytes);
    for (const server::Gap& gap : server::overviewOf(*capture).gaps)
        if (gap.kind == server::Gap::Kind::Damaged && !tellsOfGap(file))
            reportBreach("an import is a sound capture, but: " + gap.description);
    askQuestions(*capture);
}

}  // namespace tidemark::fuzz
