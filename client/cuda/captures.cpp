#include "client/cuda/captures.hpp"

#include <algorithm>

namespace tidemark::client::cuda {
namespace {

const void* keyOf(CUstream stream) {
    static constinit thread_local char ofThisThread = 0;
    if (stream == CU_STREAM_PER_THREAD) return &ofThisThread;
    return stream;
}

}  // namespace

void Captures::begin(CUstream stream, CUcontext context, CUgraph target) {
    end(stream, nullptr);  // in case a call that failed has ended the last one
    const std::scoped_lock lock(mutex_);
    streams_[keyOf(stream)] = std::make_shared<Capture>(Capture{keyOf(stream), context, target});
    any_ = true;
}

void Captures::end(CUstream stream, CUgraph result) {
    if (!any_) return;
    const std::scoped_lock lock(mutex_);
    const auto ended = streams_.extract(keyOf(stream));
    if (ended && ended.mapped()->firstStream == ended.key()) finish(ended.mapped(), result);
}

void Captures::endAllOf(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    std::set<Shared> ended;
    for (const auto& [stream, capture] : streams_)
        if (capture->context == context) ended.insert(capture);
    for (const Shared& capture : ended) finish(capture, nullptr);
}

void Captures::finish(const Shared& capture, CUgraph result) {
    const auto isOurs = [&](const auto& entry) { return entry.second == capture; };
    std::erase_if(streams_, isOurs);
    std::erase_if(events_, isOurs);
    any_ = !streams_.empty();
    if (capture->target != nullptr) return;
    if (result != nullptr) graphs_.moveNodes(capture->graph(), result);
    graphs_.destroy(capture->graph());
}

void Captures::recordEvent(CUevent event, CUstream stream) {
    if (!any_) return;
    const std::scoped_lock lock(mutex_);
    if (const auto found = streams_.find(keyOf(stream)); found != streams_.end())
        events_[event] = found->second;
    else
        events_.erase(event);
}

void Captures::waitForEvent(CUevent event, CUstream stream) {
    if (!any_) return;
    const std::scoped_lock lock(mutex_);
    if (const auto found = events_.find(event); found != events_.end())
        streams_.try_emplace(keyOf(stream), found->second);
}

CUgraph Captures::graphOf(CUstream stream) {
    if (!any_) return nullptr;
    const std::scoped_lock lock(mutex_);
    const auto found = streams_.find(keyOf(stream));
    return found != streams_.end() ? found->second->graph() : nullptr;
}

bool Captures::anyIn(CUcontext context) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(streams_,
                               [&](const auto& entry) { return entry.second->context == context; });
}

}  // namespace tidemark::client::cuda
