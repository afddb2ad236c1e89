// What the stream has defined, by dense index. Entry 0 of each table stands for none.
#pragma once

#include "server/model/id_map.hpp"
#include "server/model/shared_log.hpp"
#include "server/model/shared_vector.hpp"
#include "server/model/site.hpp"

namespace tidemark::server {

using ModuleIndex = std::uint32_t;

// One function and line at a code address.
struct SourceLine {
    std::uint32_t function = 0;  // in Catalog::names
    std::uint32_t file = 0;      // likewise
    std::uint32_t line = 0;
    bool inlined = false;

    bool operator==(const SourceLine&) const = default;
};

struct CodeAddress {
    std::uint64_t offset = 0;
    ModuleIndex module = 0;
    // Its part of Catalog::lines, innermost first. It is empty until its symbols come.
    std::uint32_t firstLine = 0;
    std::uint32_t endLine = 0;

    bool hasLines() const { return endLine != firstLine; }
};

// A stack is one frame, called from a shorter stack. That one always has a lower index.
struct StackNode {
    StackIndex caller = 0;  // 0 for an outermost frame
    AddressIndex frame = 0;

    // A new stack mostly brings a run of new nodes, each called from the one before it.
    StackIndex likelyRow() const { return caller + 1; }
    StackIndex anchor() const { return caller; }
};

// The stacks that read the same once they have symbols. Both tables are by stack, and are apart
// because most questions need only one of them.
struct StackClasses {
    SharedVector<StackIndex> firsts;
    SharedVector<std::uint64_t> textHashes;
};

// Sites by index. They mostly differ only in their stack or label, so the rest is kept once.
struct SiteTable {
    struct Key {
        StackIndex stack = 0;
        TextIndex label = 0;
        std::uint32_t context = 0;

        // A new site mostly has a new stack or a new label.
        std::uint32_t anchor() const { return std::max(stack, label); }
    };

    std::size_t size() const { return keys.size(); }
    // Inline, since most callers need only a member or two.
    [[gnu::always_inline]] Site operator[](SiteIndex index) const {
        const Key& key = keys[index];
        Site site = contexts[key.context];
        site.stack = key.stack;
        site.label = key.label;
        return site;
    }

    SharedLog<Key, false> keys;
    SharedLog<Site, false> contexts;  // with no stack or label
};

struct Catalog {
    SharedLog<std::string> texts;
    SharedVector<std::string> modulePaths;
    SharedVector<std::string> moduleBuildIds;
    SharedVector<CodeAddress> addresses;
    SharedLog<SourceLine, false> lines;
    SharedLog<std::string> names;  // of functions and source files
    SharedLog<StackNode, false> stacks;
    StackClasses stackClasses;
    SharedVector<protocol::PoolDef> pools;  // by id; an undefined one has id 0
    SharedVector<protocol::ThreadDef> threads;
    SiteTable sites;

    IdMap textIds{"text"};
    IdMap stackIds{"stack"};
    IdMap threadIds{"thread"};
    IdMap siteIds{"site"};

    // Innermost first.
    std::vector<AddressIndex> addressesOf(StackIndex stack) const {
        std::vector<AddressIndex> frames;
        for (; stack != 0; stack = stacks[stack].caller) frames.push_back(stacks[stack].frame);
        return frames;
    }
    bool hasPool(PoolId pool) const { return pool < pools.size() && pools[pool].id != 0; }
    std::string poolName(PoolId pool) const { return hasPool(pool) ? pools[pool].name : ""; }
};

}  // namespace tidemark::server
