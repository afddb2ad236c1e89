#include "server/session/add_symbols.hpp"

#include "server/session/capture_file.hpp"
#include "server/session/chunk_scanner.hpp"

namespace tidemark::server {

std::vector<std::string> addSymbols(const std::filesystem::path& capture,
                                    const std::filesystem::path& debugRoot) {
    CaptureFile file(capture);
    std::uint64_t position = protocol::kPreambleBytes;
    ChunkScanner scanner([&](std::span<std::uint8_t> into) {
        into = into.first(std::min<std::uint64_t>(into.size(), file.size() - position));
        file.file().read(position, into);
        position += into.size();
        return into.size();
    });
    Symbolizer symbolizer(debugRoot);
    while (const auto chunk = scanner.next()) symbolizer.observe(chunk->bytes);
    for (const protocol::Bytes& chunk : symbolizer.resolve()) file.add(chunk);
    file.appendToDisk();
    return symbolizer.standingProblems();
}

}  // namespace tidemark::server
