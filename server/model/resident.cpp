#include "server/model/resident.hpp"

#include "server/model/checks.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kMostResidentParts = 1024;
constexpr std::size_t kMostBreakdownSites = 1024;
constexpr std::size_t kMostPartNameBytes = 4096;

void checkResidentSizes(std::initializer_list<std::uint64_t> sizes) {
    for (const std::uint64_t bytes : sizes)
        require(bytes <= protocol::kMaxBlockBytes,
                "a size of resident memory is past the limit of 256 TiB");
}

void checkPartName(const std::string& name) {
    require(name.size() <= kMostPartNameBytes,
            "a name in a breakdown of resident memory is past the limit of 4,096 bytes");
}

}  // namespace

void checkResident(const ResidentSample& sample) {
    for (const std::uint64_t bytes : sample.bytes) checkResidentSizes({bytes});
}

void checkResident(const ResidentBreakdown& breakdown) {
    const protocol::ResidentInfo& info = breakdown.info;
    checkedTime(info.time);
    require(checkedTime(info.duration) >= 0, "free memory was kept for a negative time");
    checkResidentSizes(
        {info.ownBytes, info.swapBytes, info.releasableBytes, info.pinnedBytes, info.copiedBytes});
    require(info.limitBytes < std::uint64_t{1} << 63, "a memory limit is past 2^63-1 bytes");
    checkPartName(info.allocator);
    require(breakdown.parts.size() <= kMostResidentParts &&
                std::max(breakdown.pins.size(), breakdown.copies.size()) <= kMostBreakdownSites,
            "a breakdown of resident memory is past the limit of 1,024 parts or sites");
    for (const protocol::ResidentPart& part : breakdown.parts) {
        checkResidentSizes({part.bytes});
        checkPartName(part.name);
    }
    for (const protocol::PinningSite& pin : breakdown.pins) {
        require(pin.site != 0, "blocks that pin free memory have no site");
        checkResidentSizes({pin.count, pin.bytes, pin.freeBytes});
    }
    for (const protocol::CopiedSite& copied : breakdown.copies) {
        require(copied.site != 0, "blocks that children have copied have no site");
        checkResidentSizes({copied.count, copied.bytes, copied.copiedBytes});
    }
}

}  // namespace tidemark::server
