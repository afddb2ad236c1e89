#include "server/source/symbols/symbol_feed.hpp"

#include <utility>

#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server {

using protocol::Bytes;
using protocol::ByteView;
using protocol::ChunkKind;

struct SymbolFeed::Shared {
    Shared(BinaryCache& binaries, Deliver to)
        : symbolizer(kSystemDebugRoot, &binaries), deliver(std::move(to)) {}

    void nameWaiting(const std::stop_token& stop) {
        std::unique_lock lock(mutex);
        const std::vector<Bytes> chunks = std::exchange(waiting, {});
        lock.unlock();
        const std::vector<std::string> found = name(chunks, stop);
        lock.lock();
        problems = found;
        named += chunks.size();
        changed.notify_all();
    }

    std::vector<std::string> name(const std::vector<Bytes>& chunks, const std::stop_token& stop) {
        try {
            for (const Bytes& chunk : chunks) {
                if (protocol::parseChunkHeader(chunk)->kind == ChunkKind::Symbols)
                    symbolizer.deferToSender();
                symbolizer.observe(chunk);
            }
            const std::vector<Bytes> symbols = symbolizer.resolve(stop);
            const std::scoped_lock lock(deliveryMutex);
            for (const Bytes& chunk : symbols)
                if (deliver) deliver(chunk);
            return symbolizer.standingProblems();
        } catch (const std::exception& error) {
            return {std::string("some frames have no names: ") + error.what()};
        }
    }

    Symbolizer symbolizer;  // the worker's alone

    std::mutex deliveryMutex;
    Deliver deliver;

    std::mutex mutex;
    std::condition_variable_any changed;
    std::vector<Bytes> waiting;
    std::uint64_t observed = 0;
    std::uint64_t named = 0;
    std::vector<std::string> problems;
};

SymbolFeed::SymbolFeed(SymbolWorker& worker, Deliver deliver)
    : worker_(worker), shared_(std::make_shared<Shared>(worker.binaries(), std::move(deliver))) {}

SymbolFeed::~SymbolFeed() {
    const std::scoped_lock lock(shared_->deliveryMutex, shared_->mutex);
    shared_->deliver = nullptr;
    shared_->waiting.clear();
}

void SymbolFeed::observe(ByteView chunks) {
    while (const auto header = protocol::parseChunkHeader(chunks)) {
        const ByteView chunk = chunks.first(header->chunkBytes());
        chunks = chunks.subspan(chunk.size());
        if (header->sequence != 0)
            missedChunks_ |= header->sequence != std::exchange(lastSequence_, header->sequence) + 1;
        if (header->kind == ChunkKind::CheckpointEnd) missedChunks_ = false;
        const bool isKnown = header->kind == ChunkKind::Restated && !missedChunks_;
        if (isKnown || !Symbolizer::needs(header->kind)) continue;

        const std::scoped_lock lock(shared_->mutex);
        shared_->waiting.emplace_back(chunk.begin(), chunk.end());
        ++shared_->observed;
        if (shared_->waiting.size() == 1)
            worker_.post(
                [shared = shared_](const std::stop_token& stop) { shared->nameWaiting(stop); });
    }
}

bool SymbolFeed::settle(const std::stop_token& stop) {
    std::unique_lock lock(shared_->mutex);
    const std::uint64_t observed = shared_->observed;
    return shared_->changed.wait(lock, stop, [&] { return shared_->named >= observed; });
}

std::vector<std::string> SymbolFeed::problems() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->problems;
}

}  // namespace tidemark::server
