#include "script.hpp"

#include <sys/utsname.h>

#include <chrono>
#include <utility>

#include "../store/stack_definitions.hpp"

namespace tidemark::test {

using namespace protocol;

namespace {

constexpr Id kThread = 1;
constexpr Time kEventSpacing = 1'000'000;

std::uint64_t addressOf(BlockId block) { return block << 40; }

}  // namespace

Process localProcess(std::uint64_t recordingId) {
    utsname machine{};
    ::uname(&machine);
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    return {recordingId, 4'200'000, "app", "./app --serve", machine.nodename, now.count(), 64};
}

Script::Script(const Process& process) : pending_(preamble()) {
    write(ChunkKind::Process, 0, encode(process));
    greeting_ = pending_;
    definitions_.threads.push_back({kThread, process.pid, "main"});
}

PoolId Script::pool(PoolDef definition) {
    definition.id = ++pools_;
    return definitions_.pools.emplace_back(std::move(definition)).id;
}

Id Script::text(const std::string& text) {
    definitions_.texts.push_back({++ids_, text});
    return ids_;
}

Id Script::namedStack(std::vector<Symbol> frames) {
    std::vector<std::uint64_t> offsets;
    for (Symbol& frame : frames) {
        frame.module = ids_ + 1;
        frame.offset = offsets.emplace_back(0x1000 + offsets.size());
        symbols_.symbols.push_back(frame);
    }
    return stackIn({.path = "/gone/app", .buildId = "abcd"}, offsets);
}

Id Script::stackIn(ModuleDef module, const std::vector<std::uint64_t>& offsets) {
    module.id = ++ids_;
    definitions_.modules.push_back(module);
    return defineStack(definitions_, ids_, module.id, offsets);
}

Id Script::site(SiteDef definition) {
    definition.id = ++ids_;
    return definitions_.sites.emplace_back(definition).id;
}

BlockId Script::allocate(Id site, std::uint64_t size) {
    const BlockId block = memory_.nextBlock();
    blocks_[block] = {site, size};
    return memory_.allocate(now_ += kEventSpacing, kThread, site, addressOf(block), size);
}

void Script::release(BlockId block) {
    const auto [site, size] = blocks_.at(block);
    memory_.release(now_ += kEventSpacing, kThread, site, addressOf(block), size, block);
}

Bytes Script::flush() {
    write(ChunkKind::Definitions, ++sequence_, encode(std::exchange(definitions_, {})));
    if (!symbols_.symbols.empty())
        write(ChunkKind::Symbols, 0, encode(std::exchange(symbols_, {})));
    if (!memory_.empty()) write(ChunkKind::Memory, ++sequence_, memory_.finish());
    timeline_.info.end = now_;
    write(ChunkKind::Timeline, ++sequence_, encode(std::exchange(timeline_, {})));
    return std::exchange(pending_, {});
}

Bytes Script::scan(const HeapScan& part) {
    pending_ = flush();
    write(ChunkKind::HeapScan, ++sequence_, encode(part));
    return std::exchange(pending_, {});
}

Bytes Script::end() {
    pending_ = flush();
    write(ChunkKind::End, ++sequence_, encode(End{now_}));
    return std::exchange(pending_, {});
}

Bytes Script::tick(Time time) {
    now_ = time;
    write(ChunkKind::Tick, 0, encode(Tick{time}));
    return std::exchange(pending_, {});
}

void Script::write(ChunkKind kind, std::uint64_t sequence, const Payload& payload) {
    pending_ = std::move(pending_) + packer_.pack(kind, sequence, payload);
}

Bytes operator+(Bytes first, const Bytes& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

}  // namespace tidemark::test
