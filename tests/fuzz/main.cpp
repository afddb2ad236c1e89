// tidemark-fuzz --target=NAME [libFuzzer's arguments]
// tidemark-fuzz --derive-seeds=FOLDER   adds the seeds that only Tidemark's own code can make
//
// NAME is `capture`, `stored-index`, `handshake`, or any other for the importers, which tell
// formats apart by content. run.py has the list.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "protocol/bytes.hpp"
#include "targets.hpp"

namespace tidemark::fuzz {
namespace {

namespace fs = std::filesystem;

void (*target)(protocol::ByteView) = importAndRead;

void save(const fs::path& path, protocol::ByteView bytes) {
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << protocol::textOf(bytes);
}

void deriveSeeds(const fs::path& folder) {
    const std::vector<fs::path> files(fs::recursive_directory_iterator(folder), {});
    for (const fs::path& path : files) {
        if (!fs::is_regular_file(path)) continue;
        std::ifstream file(path, std::ios::binary);
        const auto capture = imported(protocol::Bytes(std::istreambuf_iterator(file), {}));
        if (!capture) reportBreach("the seed " + path.string() + " can be imported");
        save(folder / "capture" / (path.filename().string() + ".tide"), *capture);
    }
    for (int number = 0; const protocol::Bytes& seed : handshakeSeeds())
        save(folder / "handshake" / std::to_string(number++), seed);
}

void takeArgument(std::string_view argument) {
    if (argument == "--target=capture") target = readCapture;
    if (argument == "--target=stored-index") target = storeIndex;
    if (argument == "--target=handshake") target = shakeHands;
    if (!argument.starts_with("--derive-seeds=")) return;
    deriveSeeds(argument.substr(argument.find('=') + 1));
    std::exit(0);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
    std::for_each_n(*arguments, *count, takeArgument);
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    target({data, size});
    return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t maxSize, unsigned seed) {
    // Now and then a capture is damaged as it lies, which tries the framing.
    const bool isCapture = target == readCapture || target == storeIndex;
    if (isCapture ? seed % 16 == 0 : seed % 3 != 0) return LLVMFuzzerMutate(data, size, maxSize);
    const protocol::Bytes changed = (isCapture ? mutateCapture : mutateNumeral)({data, size}, seed);
    return std::copy_n(changed.begin(), std::min(changed.size(), maxSize), data) - data;
}

}  // namespace tidemark::fuzz
