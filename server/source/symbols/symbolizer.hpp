// Gives names to the code addresses in a stream, from the binaries on this machine.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <stop_token>
#include <unordered_set>

#include "server/source/symbols/binary_cache.hpp"
#include "server/source/symbols/symbol_chunks.hpp"

namespace tidemark::server {

inline constexpr const char* kSystemDebugRoot = "/usr/lib/debug";

class Symbolizer {
public:
    // All who share a `cache` have the same `debugRoot`.
    explicit Symbolizer(std::filesystem::path debugRoot = kSystemDebugRoot,
                        BinaryCache* cache = nullptr);
    ~Symbolizer();

    static bool needs(protocol::ChunkKind kind);
    // Takes any whole chunk, and notes the addresses that it uses or names.
    void observe(protocol::ByteView chunk);
    void observe(const protocol::Definitions& definitions);
    // Symbols chunks with whatever is new. A module that the stream has a problem with is tried
    // once more. After a stop request, the rest is left for the next call.
    std::vector<protocol::Bytes> resolve(const std::stop_token& stop = {});
    // The stream's sender names its frames. From now on, only modules that it has a problem with
    // are looked for here.
    void deferToSender() { defers_ = true; }
    // Why frames lack names: as found here, or as the stream says.
    std::vector<std::string> standingProblems() const;

private:
    struct Module {
        std::optional<protocol::ModuleDef> definition;
        std::unordered_set<std::uint64_t> known;  // every offset that was used or named
        std::set<std::uint64_t> unresolved;
        std::string problem;
        std::shared_ptr<Binary> binary;
        bool hasLines = false;         // for any of its frames
        bool knownBetterHere = false;  // than by whoever had the problem
    };

    void observe(const protocol::Symbols& symbols);
    void noteFrame(protocol::Id moduleId, std::uint64_t offset);
    bool mayGainLines(const Module& module) const;
    void resolve(protocol::Id id, Module& module, const std::stop_token& stop);
    std::shared_ptr<Binary> open(const protocol::ModuleDef& module);

    std::filesystem::path debugRoot_;
    BinaryCache* cache_;
    protocol::Process process_;
    std::map<protocol::Id, Module> modules_;
    // By path and build id: a library that is loaded again and again is read once.
    std::map<std::pair<std::string, std::string>, std::shared_ptr<Binary>> binaries_;
    bool defers_ = false;
    SymbolChunks output_;
};

}  // namespace tidemark::server
