#include "server/source/session/add_symbols.hpp"

#include "server/source/session/capture_file.hpp"
#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {

std::vector<std::string> addSymbols(const std::filesystem::path& capture,
                                    const std::filesystem::path& debugRoot) {
    Symbolizer symbolizer(debugRoot);
    CaptureFile file(capture);
    FileScanner scanner(file.file());
    while (const auto chunk = scanner.next(file.size())) symbolizer.observe(chunk->bytes);
    for (const protocol::Bytes& chunk : symbolizer.resolve()) file.add(chunk);
    file.appendToDisk();
    return symbolizer.standingProblems();
}

}  // namespace tidemark::server
