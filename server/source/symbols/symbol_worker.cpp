#include "server/source/symbols/symbol_worker.hpp"

#include <utility>

namespace tidemark::server {

void SymbolWorker::post(Task task) {
    const std::scoped_lock lock(mutex_);
    // No sooner: a first thread changes a signal's handling, which a child would inherit.
    if (!thread_.joinable())
        thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
    waiting_.push_back(std::move(task));
    ++unfinished_;
    changed_.notify_all();
}

void SymbolWorker::finish() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return unfinished_ == 0; });
}

void SymbolWorker::work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); }) &&
           !stop.stop_requested()) {
        Task task = std::move(waiting_.front());
        waiting_.pop_front();
        lock.unlock();
        std::exchange(task, nullptr)(stop);
        lock.lock();
        --unfinished_;
        changed_.notify_all();
    }
}

}  // namespace tidemark::server
