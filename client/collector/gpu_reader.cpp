#include "client/collector/gpu_reader.hpp"

#include "client/collector/payload.hpp"

namespace tidemark::client {

using namespace protocol;

void GpuReader::readLaunch(AppThread& thread, const Record& record, Time time) {
    const Launch launch{time, thread.index, thread.stack(record.stack), thread.zone()};
    if (record.first == 0 || !launches_.insert_or_assign(record.first, launch).second) return;
    oldestFirst_.push_back(record.first);
    if (oldestFirst_.size() <= kMaxLaunches) return;
    launches_.erase(oldestFirst_.front());
    oldestFirst_.pop_front();
}

void GpuReader::readWork(AppThread& thread, const Record& record) {
    const auto payload = payloadOf<GpuPayload>(record);
    GpuWork work{.kind = std::min(static_cast<GpuWorkKind>(payload.kind), GpuWorkKind::Memset),
                 .device = payload.device,
                 .stream = payload.stream,
                 .name = dictionary_.textId(thread.text(record.text)),
                 .start = static_cast<Time>(record.first - startNs_),
                 .duration = static_cast<Time>(record.second - record.first),
                 .bytes = payload.bytes,
                 .correlation = payload.correlation,
                 .grid = {payload.grid[0], payload.grid[1], payload.grid[2]},
                 .block = {payload.block[0], payload.block[1], payload.block[2]}};
    if (const auto found = launches_.find(payload.correlation); found != launches_.end()) {
        const Launch& launch = found->second;
        work.launch = {launch.time, dictionary_.threadId(launch.thread),
                       dictionary_.stackId(launch.stack), dictionary_.textId(launch.zone)};
    }
    stream_.gpu().work.push_back(work);
}

void GpuReader::markInUse() const {
    for (const auto& [correlation, launch] : launches_) {
        dictionary_.markThread(launch.thread);
        dictionary_.markStack(launch.stack);
        dictionary_.markText(launch.zone);
    }
}

}  // namespace tidemark::client
