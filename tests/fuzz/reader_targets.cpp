#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "protocol/bytes.hpp"
#include "server/base/error.hpp"
#include "server/query/overview.hpp"
#include "server/source/import/import.hpp"
#include "server/source/session/capture_file.hpp"
#include "server/source/session/file_indexer.hpp"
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

}  // namespace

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
