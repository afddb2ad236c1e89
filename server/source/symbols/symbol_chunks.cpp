#include "server/source/symbols/symbol_chunks.hpp"

#include <utility>

#include "protocol/tables.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kSymbolChunkBytes = std::size_t{4} << 20;

}  // namespace

void SymbolChunks::add(protocol::Id module, std::uint64_t offset,
                       std::vector<protocol::Symbol> frames) {
    for (protocol::Symbol& frame : frames) {
        frame.module = module;
        frame.offset = offset;
        bytes_ += sizeof frame + frame.function.size() + frame.file.size();
        pending_.symbols.push_back(std::move(frame));
    }
    if (bytes_ > kSymbolChunkBytes) flush();
}

void SymbolChunks::add(protocol::SymbolProblem problem) {
    bytes_ += sizeof problem + problem.message.size();
    pending_.problems.push_back(std::move(problem));
    if (bytes_ > kSymbolChunkBytes) flush();
}

std::vector<protocol::Bytes> SymbolChunks::take() {
    if (bytes_ > 0) flush();
    return std::exchange(chunks_, {});
}

void SymbolChunks::flush() {
    chunks_.push_back(packer_.pack(protocol::ChunkKind::Symbols, 0, protocol::encode(pending_)));
    pending_ = {};
    bytes_ = 0;
}

}  // namespace tidemark::server
