#include "protocol/heap_scan.hpp"

#include <algorithm>

namespace tidemark::protocol {
namespace {

constexpr std::size_t kHoldersPerPart = 4096;  // which have texts
constexpr std::size_t kNumberRowsPerPart = 65536;

template <class Row>
std::vector<Row> sliceOf(const std::vector<Row>& rows, std::size_t part, std::size_t rowsPerPart) {
    const auto at = [&](std::size_t row) { return rows.begin() + std::min(row, rows.size()); };
    return {at(part * rowsPerPart), at((part + 1) * rowsPerPart)};
}

}  // namespace

std::vector<HeapScan> partsOf(const HeapScan& scan) {
    const std::size_t count =
        1 + std::max(scan.holders.size() / kHoldersPerPart,
                     std::max(scan.shares.size(), scan.runs.size()) / kNumberRowsPerPart);
    std::vector<HeapScan> parts;
    for (std::size_t part = 0; part < count; ++part) {
        parts.push_back({scan.info, sliceOf(scan.holders, part, kHoldersPerPart),
                         sliceOf(scan.shares, part, kNumberRowsPerPart),
                         sliceOf(scan.runs, part, kNumberRowsPerPart)});
        parts.back().info.part = part;
        parts.back().info.parts = count;
    }
    return parts;
}

}  // namespace tidemark::protocol
