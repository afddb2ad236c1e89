// Gives each fiber its own zones and owners. A running fiber's are in its AppThread, so allocations
// cost no more with fibers than without. Those of the other fibers wait here.
#pragma once

#include <list>

#include "client/stream/app_thread.hpp"

namespace tidemark::client {

class Fibers {
public:
    Fibers(StreamWriter& stream, Dictionary& dictionary)
        : stream_(stream), dictionary_(dictionary) {}

    void read(AppThread& thread, const Record& record, protocol::Time time);
    // Ends the thread's own zones. A fiber that it was running may go on in another thread.
    void endThread(AppThread& thread, protocol::Time time);

    // The thread of the stream that the next zone of `thread` is written on: itself, or a track.
    protocol::Id trackForZone(const AppThread& thread);

    // Those of suspended fibers. Unless `all` are wanted, it lists only the latest to be suspended.
    void listOpenZones(protocol::Time now, bool all, std::vector<protocol::Zone>& zones) const;
    void markInUse() const;

private:
    using Key = std::uint64_t;

    // Bounds the memory taken by fibers that are abandoned with scopes open.
    static constexpr std::size_t kMaxSuspendedScopes = 100'000;
    // Open zones are written again many times a second.
    static constexpr std::size_t kMostListedFibers = 1024;
    static constexpr std::size_t kMaxNamedTracks = 4096;

    // A fiber is kept only while it runs, or has scopes open.
    struct Fiber {
        AppThread* runningOn = nullptr;
        Scopes scopes;                    // while it is suspended
        std::list<Key>::iterator queued;  // the same, in suspended_
        bool isThreadsOwn = false;
        Index name = 0;
        std::optional<std::size_t> track;
    };

    struct Track {
        Index thread;
        Index name;  // 0 for a track that any fiber may use
    };

    void adoptOwnFiber(AppThread& thread, Key own);
    void enter(AppThread& thread, Key key, Index name);
    Fiber& resume(AppThread& thread, Key key);
    void suspend(AppThread& thread);
    Scopes takeSuspendedScopes(Fiber& fiber);
    void end(Key key, protocol::Time time);
    void endOldest(protocol::Time time);
    std::size_t borrowTrack(Index name);
    void returnTrack(Fiber& fiber);

    StreamWriter& stream_;
    Dictionary& dictionary_;
    std::unordered_map<Key, Fiber> fibers_;
    std::list<Key> suspended_;  // the latest first
    std::size_t suspendedScopes_ = 0;
    bool hasEndedOldest_ = false;
    std::vector<Track> tracks_;
    std::size_t namedTracks_ = 0;
    std::set<std::pair<Index, std::size_t>> freeTracks_;  // name, and place in tracks_
};

}  // namespace tidemark::client
