// The texts, modules, sources, frames, stacks, threads and sites that events refer to. It defines
// each in the stream on first use, and forgets what nothing refers to, so that endless labels take
// bounded memory.
//
// Stacks form a tree: each is one frame, called from a shorter stack. Stack 0 has no frames. The
// marks kCutStackMark and kUnfinishedStackMark are frames like any other, of module 0.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "client/rings/record.hpp"
#include "client/stream/stack_tree.hpp"
#include "client/stream/stream_writer.hpp"
#include "client/stream/swept_interner.hpp"

namespace tidemark::client {

struct SiteKey {
    protocol::PoolId pool;
    Index stack;
    Index label;
    Index owner;
    Index zone;
    Index container;
    Index traits;

    [[gnu::always_inline]] bool operator==(const SiteKey&) const = default;
};

// What few sites have.
struct Traits {
    Index kind = 0;  // text
    std::uint64_t stream = 0;
    protocol::Counting counting;
};

class Dictionary {
public:
    explicit Dictionary(StreamWriter& stream) : stream_(stream) {}

    Index text(std::string_view text);  // 0 for an empty one
    bool hasModule(std::uint64_t identity) const { return modules_.contains(identity); }
    void addModule(std::uint64_t identity, std::string path, protocol::ByteView buildId);
    void addSource(std::uint64_t identity, std::string_view payload);  // see source_payload.hpp
    // The stack in which `caller` has called `frame`. It is up to the user to stop at kMaxFrames.
    Index stack(Index caller, const FramePayload& frame);
    // The frames are innermost first. Those past kMaxFrames give way to kCutStackMark.
    Index stack(std::span<const FramePayload> frames);
    Index traits(const Traits& traits);  // 0 for the defaults
    Index thread(std::uint64_t serial, std::uint64_t systemId);
    // A name that the app `chose` is not replaced by the system's.
    void renameThread(Index thread, std::string_view name, bool chose);

    // 0 unless it has been asked for lately.
    [[gnu::always_inline]] Index recentSite(const SiteKey& key) const {
        const RecentSite& recent = recentSites_[recentPlaceOf(key)];
        return recent.key == key ? recent.index : 0;
    }
    SweptInterner<SiteKey>::Interned site(const SiteKey& key) {
        if (const Index recent = recentSite(key)) [[likely]]
            return {recent, false};
        return lookUpSite(key);
    }

    std::string_view textAt(Index text) const {
        return text == 0 ? std::string_view() : texts_.key(text);
    }
    const SiteKey& siteAt(Index site) const { return sites_.key(site); }
    // The path of the binary that the innermost frame is in; empty if it is in none.
    std::string_view binaryOf(Index stack) const;
    Traits traitsAt(Index traits) const;
    // Those of `ids` that are not forgotten. It goes through all texts.
    std::map<protocol::Id, Index> textsWithIds(const std::set<protocol::Id>& ids) const;
    protocol::Id textId(Index text) const { return texts_.id(text); }
    protocol::Id stackId(Index stack) const { return stacks_.id(stack); }
    protocol::Id siteId(Index site) const { return sites_.id(site); }
    protocol::Id threadId(Index thread) const { return threads_.id(thread); }
    std::vector<Index> sitesOldestFirst() const { return sites_.oldestFirst(); }

    std::size_t size() const;
    bool shouldSweep() const { return bytes() > sweepAtBytes_; }
    // Mark all that is in use, then sweep. Nothing may be pending in the stream.
    void markText(Index text) { texts_.mark(text); }
    void markStack(Index stack);
    void markThread(Index thread) { threads_.mark(thread); }
    void markSite(Index site);
    void markWhatItNames(const protocol::Tally& tally);
    void sweep();

    // Defines everything again, in chunks. The first holds `pools`.
    void restate(std::vector<protocol::PoolDef> pools,
                 const std::function<void(const protocol::Definitions&)>& write) const;

private:
    static constexpr Index kForgotten = UINT32_MAX;
    static constexpr std::size_t kRecentSites = 4096;
    static constexpr std::size_t kFirstSweepBytes = std::size_t{12} << 20;

    struct RecentSite {
        SiteKey key;  // no site has pool 0, so zeros match nothing
        Index index;
    };

    struct NamedThread {
        protocol::ThreadDef definition;
        bool choseItsName = false;
    };

    struct SourceKey {
        Index function;
        Index file;
        std::uint32_t line;

        bool operator==(const SourceKey&) const = default;
    };

    struct SourceSlot {
        SourceKey key;
        Index index = 0;  // once a stack has used it
    };

    struct TraitsKey {
        std::uint64_t stream;
        Index kind;
        std::uint32_t weight;
        std::uint32_t continues;
        std::uint32_t earlier;

        bool operator==(const TraitsKey&) const = default;
    };

    void addStackNote(std::string_view note);
    Index source(std::uint64_t identity);
    Index frame(const FramePayload& frame);
    SweptInterner<SiteKey>::Interned lookUpSite(const SiteKey& key);
    SweptInterner<SiteKey>::Interned internSite(const SiteKey& key);
    [[gnu::always_inline]] static std::size_t recentPlaceOf(const SiteKey& key) {
        const std::uint32_t context = key.zone * 0xC2B2AE35U + key.owner * 0x27D4EB2FU +
                                      key.container * 0x165667B1U + key.traits * 0x61C88647U +
                                      key.pool * 0x9E3779B1U;
        return (key.stack + key.label * 0x85EBCA6BU + context) % kRecentSites;
    }
    std::size_t bytes() const;
    void sweepSources();
    void sweepSites();
    protocol::SourceDef sourceDef(Index source) const;
    protocol::FrameDef frameDef(Index frame) const;
    protocol::StackDef stackDef(Index stack) const;
    protocol::SiteDef siteDef(Index site) const;

    StreamWriter& stream_;
    SweptInterner<std::string> texts_;
    SweptInterner<SourceKey> sources_;
    // A frame is one word: the module's id, then the offset; or kSourceFrame, then its index.
    SweptInterner<std::uint64_t> frames_;
    StackTree stacks_;
    SweptInterner<std::uint64_t> threads_;
    SweptInterner<TraitsKey> traits_;
    SweptInterner<SiteKey> sites_;
    // By stack. Most stacks have one site, and looking here spares a miss of the CPU's cache. Only
    // their further sites are hashed. It is 0 until there is one, and kForgotten after it is swept.
    protocol::PagedVector<Index> firstSites_;
    std::vector<NamedThread> namedThreads_{1};
    std::map<std::uint64_t, protocol::ModuleDef> modules_;                    // by identity
    std::unordered_map<std::uint64_t, std::vector<SourceSlot>> sourceSlots_;  // by thread's serial
    Index stackNote_ = 0;
    std::array<RecentSite, kRecentSites> recentSites_{};
    std::size_t sweepAtBytes_ = kFirstSweepBytes;
};

}  // namespace tidemark::client
