#include "server/host/record/job_table.hpp"

#include <algorithm>
#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/tables.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {

using protocol::JobProcess;
using protocol::StreamId;

StreamId JobTable::takeNumber() {
    if (rows_.size() >= protocol::kMaxStreams / 2)
        throw Error("its capture has too many processes already; see --keep");
    while (rows_.contains(nextNumber_ %= protocol::kMaxStreams)) ++nextNumber_;
    return nextNumber_++;
}

void JobTable::set(const JobProcess& row) {
    rows_[row.stream] = row;
    changedRows_.insert(row.stream);
}

void JobTable::setPeak(const protocol::JobPeak& peak, std::vector<protocol::JobShare> shares) {
    shares.resize(std::min(shares.size(), protocol::kMaxRows));
    lasting_.peak = changes_.peak = {peak};
    lasting_.shares = changes_.shares = std::move(shares);
}

void JobTable::addNotice(std::string text) {
    lasting_.notices.push_back(changes_.notices.emplace_back(protocol::JobNotice{std::move(text)}));
}

protocol::Bytes JobTable::takeChanges() {
    for (const StreamId id : std::exchange(changedRows_, {}))
        changes_.processes.push_back(rows_.at(id));
    if (changes_.processes.empty() && changes_.peak.empty() && changes_.notices.empty()) return {};
    return pack(std::exchange(changes_, {}));
}

protocol::Bytes JobTable::restate() {
    protocol::JobChanges all = lasting_;
    for (const auto& [id, row] : rows_) all.processes.push_back(row);
    return pack(std::move(all));
}

protocol::Bytes JobTable::pack(protocol::JobChanges changes) {
    constexpr std::size_t kRowsPerChunk = 4096;
    const std::vector<JobProcess> rows = std::move(changes.processes);
    protocol::Bytes chunks;
    std::span<const JobProcess> rest = rows;
    do {
        const std::span<const JobProcess> part = rest.first(std::min(rest.size(), kRowsPerChunk));
        rest = rest.subspan(part.size());
        changes.processes.assign(part.begin(), part.end());
        protocol::append(chunks, packer_.pack(protocol::ChunkKind::Job, 0,
                                              protocol::encode(std::exchange(changes, {}))));
    } while (!rest.empty());
    return chunks;
}

std::vector<StreamId> JobTable::endedByImportance() const {
    std::vector<StreamId> ended;
    for (const auto& [id, row] : rows_)
        if (row.state != JobProcess::State::Running && !row.isFirst && row.rank < 0)
            ended.push_back(id);
    std::ranges::sort(ended, std::greater{}, [this](StreamId id) {
        const JobProcess& row = rows_.at(id);
        return std::tuple(row.mostLeakedBytes, row.hasWarnings, row.peakBytes, row.startUnixNs);
    });
    return ended;
}

bool JobTable::isDropped(StreamId id) const {
    return rows_.at(id).state == JobProcess::State::Dropped;
}

void JobTable::forget(StreamId id) {
    if (!isDropped(id)) {
        lasting_.trimming.resize(1);
        ++lasting_.trimming.front().processes;
    }
    rows_.erase(id);
    changedRows_.erase(id);
}

}  // namespace tidemark::server
