// Call stacks whose frames come with their names, in place of addresses to look up.
#pragma once

#include <functional>
#include <limits>
#include <set>
#include <unordered_map>

#include "server/model/stack_end.hpp"
#include "server/source/symbols/symbol_chunks.hpp"

namespace tidemark::client {
class Dictionary;
}

namespace tidemark::server::importing {

struct Frame {
    std::uint64_t module = 0;
    std::uint64_t offset = 0;
};

// Tools write -1 for a line that they do not know, and some write it without its sign.
inline std::uint32_t lineOrZero(std::uint64_t line) {
    return line <= std::numeric_limits<std::int32_t>::max() ? line : 0;
}

// A node of a file's own tree of stacks. Only StackTable looks inside.
struct CallPath {
    std::uint64_t depth = 0;
    protocol::Id stack = 0;
    protocol::Id shorter = 0;  // a cut stack, which takes the place of `stack` once that is full
};

class StackTable {
public:
    // `makeRoom` is called before each new definition.
    StackTable(client::Dictionary& dictionary, std::function<void()> makeRoom)
        : dictionary_(dictionary), makeRoom_(std::move(makeRoom)) {}

    // The first call with a path settles its build id. 0 for an empty path.
    std::uint64_t module(std::string_view path, std::string_view buildId = {});

    Frame interpreted(std::string_view function, std::string_view file, std::uint64_t line);
    // `lines` are an address's inlined calls and then its function, or none if it has no name. One
    // that has no offset of its own gets a made-up one.
    Frame native(std::vector<protocol::Symbol> lines, std::uint64_t module = 0,
                 std::uint64_t offset = 0);
    Frame named(std::string_view function, std::string_view file = {}, std::uint64_t line = 0);

    // Innermost first. Past kMaxFrames, the outer ones give way to a mark.
    protocol::Id stack(std::span<const Frame> frames, StackEnd end = StackEnd::Whole);
    // For a file that has a tree. It takes the same time at any depth. Past kMaxFrames, a stack
    // keeps at least half as many of its inner frames, and has a mark.
    CallPath call(CallPath caller, const Frame& frame);
    protocol::Id stack(const CallPath& path);

    void addProblem(std::string message);

    bool hasStacks() const { return hasStacks_; }
    std::uint64_t shortenedStacks() const { return shortenedStacks_; }
    std::vector<protocol::Bytes> takeSymbolChunks() { return symbols_.take(); }

private:
    void countName(std::size_t bytes);
    protocol::Id extend(protocol::Id caller, const Frame& frame);
    protocol::Id markOnly(StackEnd end);

    client::Dictionary& dictionary_;
    std::function<void()> makeRoom_;
    SymbolChunks symbols_;
    std::unordered_map<std::string, std::uint64_t> modules_;
    std::unordered_map<std::string, Frame> interpreted_;
    std::unordered_map<std::string, Frame> native_;
    // No frame of a file may pass for a mark.
    std::set<std::pair<std::uint64_t, std::uint64_t>> takenAddresses_{
        {0, protocol::kCutStackMark}, {0, protocol::kUnfinishedStackMark}};
    std::uint64_t madeUpOffsets_ = 0;
    std::uint64_t nameBytes_ = 0;
    std::uint64_t problems_ = 0;
    std::uint64_t shortenedStacks_ = 0;
    bool hasStacks_ = false;
};

}  // namespace tidemark::server::importing
