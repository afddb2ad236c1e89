#pragma once

#include <map>

#include "protocol/heap_scan.hpp"
#include "protocol/memory_encoder.hpp"
#include "protocol/records.hpp"
#include "protocol/tables.hpp"

namespace tidemark::test {

protocol::Process localProcess(std::uint64_t recordingId = 1);

// Writes the stream of an imaginary app, one event each millisecond.
class Script {
public:
    using Id = protocol::Id;

    explicit Script(const protocol::Process& process = localProcess());

    protocol::PoolId pool(protocol::PoolDef definition);
    Id text(const std::string& text);
    // Innermost first, with the names already given.
    Id namedStack(std::vector<protocol::Symbol> frames);
    Id stackIn(protocol::ModuleDef module, const std::vector<std::uint64_t>& offsets);
    Id site(protocol::SiteDef definition);

    protocol::BlockId allocate(Id site, std::uint64_t size);
    void release(protocol::BlockId block);
    protocol::Timeline& timeline() { return timeline_; }

    // Each returns the chunks that have not been handed out yet, the first time with the preamble.
    protocol::Bytes flush();
    protocol::Bytes scan(const protocol::HeapScan& part);
    protocol::Bytes end();
    protocol::Bytes tick(protocol::Time time);
    // What a reconnect starts with.
    const protocol::Bytes& greeting() const { return greeting_; }

private:
    void write(protocol::ChunkKind kind, std::uint64_t sequence, const protocol::Payload& payload);

    protocol::ChunkPacker packer_;
    protocol::MemoryEncoder memory_;
    protocol::Definitions definitions_;
    protocol::Symbols symbols_;
    protocol::Timeline timeline_;
    std::map<protocol::BlockId, std::pair<Id, std::uint64_t>> blocks_;
    protocol::Bytes greeting_;
    protocol::Bytes pending_;
    protocol::Time now_ = 0;
    protocol::PoolId pools_ = 0;
    Id ids_ = 0;
    std::uint64_t sequence_ = 0;
};

protocol::Bytes operator+(protocol::Bytes first, const protocol::Bytes& second);

}  // namespace tidemark::test
