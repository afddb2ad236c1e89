#include "server/run/symbol_queue.hpp"

#include "server/session/add_symbols.hpp"

namespace tidemark::server {

SymbolQueue::~SymbolQueue() { finish(); }

void SymbolQueue::add(std::string capture) {
    const std::lock_guard lock(mutex_);
    // No sooner: a first thread changes a signal's handling, which the program would inherit.
    if (!thread_.joinable()) thread_ = std::thread([this] { work(); });
    waiting_.push_back(std::move(capture));
    changed_.notify_one();
}

std::map<std::string, SymbolQueue::Outcome> SymbolQueue::finish() {
    {
        const std::lock_guard lock(mutex_);
        finishing_ = true;
        changed_.notify_one();
    }
    if (thread_.joinable()) thread_.join();
    return std::move(outcomes_);
}

void SymbolQueue::work() {
    BinaryCache binaries;
    for (;;) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return finishing_ || !waiting_.empty(); });
        if (waiting_.empty()) return;
        const std::string capture = std::move(waiting_.front());
        waiting_.pop_front();
        lock.unlock();
        try {
            outcomes_[capture].problems = addSymbols(capture, binaries);
        } catch (const std::exception& error) {
            outcomes_[capture].error = error.what();
        }
    }
}

}  // namespace tidemark::server
