#include "server/session/add_symbols.hpp"

#include "server/session/capture_file.hpp"
#include "server/session/file_scanner.hpp"

namespace tidemark::server {
namespace {

std::vector<std::string> addSymbolsFrom(Symbolizer symbolizer,
                                        const std::filesystem::path& capture) {
    CaptureFile file(capture);
    FileScanner scanner(file.file());
    while (const auto chunk = scanner.next(file.size())) symbolizer.observe(chunk->bytes);
    for (const protocol::Bytes& chunk : symbolizer.resolve()) file.add(chunk);
    file.appendToDisk();
    return symbolizer.standingProblems();
}

}  // namespace

std::vector<std::string> addSymbols(const std::filesystem::path& capture,
                                    const std::filesystem::path& debugRoot) {
    return addSymbolsFrom(Symbolizer(debugRoot), capture);
}

std::vector<std::string> addSymbols(const std::filesystem::path& capture, BinaryCache& cache) {
    return addSymbolsFrom(Symbolizer(kSystemDebugRoot, &cache), capture);
}

}  // namespace tidemark::server
