#include "server/source/session/add_symbols.hpp"

#include <algorithm>

#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {

std::vector<std::string> addSymbols(const std::filesystem::path& capture,
                                    const std::filesystem::path& debugRoot) {
    BinaryCache binaries;
    std::vector<std::string> problems;
    for (const JobListing::Process& process : listJob(capture).processes) {
        if (!process.stream) continue;
        Symbolizer symbolizer(debugRoot, &binaries);
        CaptureFile file(*process.stream);
        FileScanner scanner(file);
        while (const auto chunk = scanner.next(file.size())) symbolizer.observe(chunk->bytes);
        for (const protocol::Bytes& chunk : symbolizer.resolve()) file.add(chunk);
        file.appendToDisk();
        for (std::string& problem : symbolizer.standingProblems())
            if (std::ranges::count(problems, problem) == 0) problems.push_back(std::move(problem));
    }
    return problems;
}

}  // namespace tidemark::server
