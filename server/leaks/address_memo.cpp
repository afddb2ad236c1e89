#include "server/leaks/address_memo.hpp"

#include "server/query/frames.hpp"
#include "server/store/capture.hpp"

namespace tidemark::server {

std::span<const std::uint32_t> addressesOf(const Capture& capture, StackIndex stack) {
    if (stack >= capture.catalog.stacks.size()) return {};
    return capture.catalog.stacks[stack];
}

std::vector<SourceFrame> framesAt(const Capture& capture, std::uint32_t address) {
    std::vector<SourceFrame> frames;
    appendFrames(capture.catalog, address, frames);
    return frames;
}

}  // namespace tidemark::server
