#include <map>

#include "client/text/utf8.hpp"
#include "server/output/export/stack_weights.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

void addFoldedFrame(std::string& line, std::string_view name) {
    if (!line.empty()) line += ';';
    line += foldedName(name);
}

BlockSet::Kind blocksOf(FoldedWeight weight) {
    if (weight == FoldedWeight::PeakBytes) return BlockSet::Kind::LiveAtPeak;
    return weight == FoldedWeight::LiveBytes ? BlockSet::Kind::LiveAtEnd
                                             : BlockSet::Kind::Allocated;
}

}  // namespace

std::string foldedName(std::string_view name) {
    std::string folded = escapeBytes(name);
    for (char& c : folded) c = c == ';' ? ',' : static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    return folded;
}

void writeFoldedStacks(ExportJob& job) {
    const bool severalPools = job.pool == 0 && overviewOf(job.capture).pools.size() > 1;
    std::map<std::string, std::uint64_t> weights;
    for (const HolderGroup& group : weighStacks(job, blocksOf(job.weight))) {
        throwIfStopped(job.stop);
        const std::vector<SourceFrame> frames = framesOf(job.capture, group.stack);
        std::string line;
        if (severalPools || frames.empty()) addFoldedFrame(line, "[" + group.poolName + "]");
        for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
            addFoldedFrame(line, shortFunction(*frame));
        if (!group.label.empty()) addFoldedFrame(line, "[" + group.label + "]");
        weights[line] += job.weight == FoldedWeight::Allocations ? group.count : group.bytes;
    }
    Output& output = job.outputs[0];
    for (const auto& [line, weight] : weights) {
        if (weight != 0) output.buffer() += line + " " + std::to_string(weight) + "\n";
        output.flushIfFull();
    }
}

}  // namespace tidemark::server
