#include "client/stacks/binary_stamps.hpp"

#include <algorithm>

#include "client/stacks/machine.hpp"
#include "client/stacks/peek.hpp"

namespace tidemark::client {
namespace {

constexpr std::uint64_t kGeneratedCode = kGoldenRatio;

}  // namespace

constinit std::atomic<std::uint64_t> binariesLoaded = 0;

std::uint64_t BinaryStamps::lookUp(std::uintptr_t address) {
    auto binary = std::ranges::find_if(
        binaries_, [&](const Binary& known) { return known.mapping.contains(address); });
    if (binary == binaries_.end() || !isCurrent(*binary, address)) {
        const auto image = ElfImage::at(address);
        if (!image) return kGeneratedCode;
        if (binary == binaries_.end()) binary = binaries_.begin() + added_++ % binaries_.size();
        *binary = identify(*image, *binary);
    }
    binary->checkedIn = capture_;
    latest_ = binary->mapping;
    latestStamp_ = binary->stamp;
    return latestStamp_;
}

bool BinaryStamps::isCurrent(const Binary& binary, std::uintptr_t address) const {
    if (binary.stamp == 0 || binary.checkedIn == capture_) return true;
    return binary.buildIdAt != 0 && ElfImage::mappingAt(address) == binary.mapping &&
           peek<std::uint64_t>(binary.buildIdAt) == binary.buildIdStart;
}

BinaryStamps::Binary BinaryStamps::identify(const ElfImage& image, const Binary& predecessor) {
    const LoadedModule module = image.describe();
    Binary binary{.mapping = {module.begin, module.end},
                  .stamp = scramble(module.identity + module.begin) | 1};
    // A binary with no build id comes here in every capture, and is spared the loader's list.
    if (binary.stamp != predecessor.stamp && image.staysLoaded()) binary.stamp = 0;
    const auto buildId = reinterpret_cast<std::uintptr_t>(module.buildId.data());
    if (module.buildId.size() >= kWordSize && pageOf(buildId + kWordSize - 1) == module.begin) {
        binary.buildIdAt = buildId;
        binary.buildIdStart = peek<std::uint64_t>(buildId);
    }
    return binary;
}

}  // namespace tidemark::client
