#include "client/collector/fibers.hpp"

#include "client/rings/fiber_event.hpp"
#include "protocol/fiber_tracks.hpp"

namespace tidemark::client {

using namespace protocol;

void Fibers::read(AppThread& thread, const Record& record, Time time) {
    if (static_cast<FiberEvent>(record.pool) == FiberEvent::End) return end(record.first, time);
    if (record.second == 0) return;
    if (thread.ownFiber == 0) adoptOwnFiber(thread, record.second);
    enter(thread, record.first, thread.text(record.text));
    while (suspendedScopes_ > kMaxSuspendedScopes && !suspended_.empty()) endOldest(time);
}

// The scopes that a thread has begun before its first switch are its own fiber's. It has begun none
// if that fiber is known already, from another thread that has resumed it.
void Fibers::adoptOwnFiber(AppThread& thread, Key own) {
    thread.ownFiber = own;
    if (!fibers_.contains(own)) resume(thread, own);
}

void Fibers::enter(AppThread& thread, Key key, Index name) {
    suspend(thread);
    const auto known = fibers_.find(key);
    // A fiber may be resumed before the thread that ran it last has said that it has left.
    AppThread* const last = known != fibers_.end() ? known->second.runningOn : nullptr;
    if (last != nullptr) suspend(*last);
    resume(thread, key).name = name;
    if (last == nullptr) return;
    // That thread is back in its scheduler. If its own fiber runs elsewhere, it gets a spare one.
    Key spare = last->ownFiber;
    while (fibers_.contains(spare) && fibers_.at(spare).runningOn != nullptr) ++spare;
    resume(*last, spare);
}

Fibers::Fiber& Fibers::resume(AppThread& thread, Key key) {
    const auto [entry, isNew] = fibers_.try_emplace(key);
    Fiber& fiber = entry->second;
    if (!isNew) thread.scopes() = takeSuspendedScopes(fiber);
    fiber.runningOn = &thread;
    thread.fiber = key;
    return fiber;
}

void Fibers::suspend(AppThread& thread) {
    const auto entry = fibers_.find(thread.fiber);
    if (entry == fibers_.end() || entry->second.runningOn != &thread) return;
    Fiber& fiber = entry->second;
    fiber.runningOn = nullptr;
    fiber.scopes = std::exchange(thread.scopes(), {});
    if (!fiber.scopes.innermostTrack()) returnTrack(fiber);
    if (fiber.scopes.openCount() == 0) return void(fibers_.erase(entry));
    fiber.isThreadsOwn = thread.fiber == thread.ownFiber;
    fiber.queued = suspended_.insert(suspended_.begin(), thread.fiber);
    if (!fiber.isThreadsOwn) suspendedScopes_ += fiber.scopes.openCount();
}

Scopes Fibers::takeSuspendedScopes(Fiber& fiber) {
    suspended_.erase(fiber.queued);
    if (!fiber.isThreadsOwn) suspendedScopes_ -= fiber.scopes.openCount();
    return std::move(fiber.scopes);
}

void Fibers::end(Key key, Time time) {
    const auto entry = fibers_.find(key);
    if (entry == fibers_.end()) return;
    Fiber& fiber = entry->second;
    Scopes scopes = fiber.runningOn != nullptr ? std::exchange(fiber.runningOn->scopes(), {})
                                               : takeSuspendedScopes(fiber);
    scopes.endAllZones(time, dictionary_, stream_.timeline());
    returnTrack(fiber);
    if (fiber.runningOn == nullptr) fibers_.erase(entry);
}

// A thread's own fiber may wait for the whole run, but is not abandoned.
void Fibers::endOldest(Time time) {
    if (fibers_.at(suspended_.back()).isThreadsOwn)
        return suspended_.splice(suspended_.begin(), suspended_, std::prev(suspended_.end()));
    end(suspended_.back(), time);
    if (std::exchange(hasEndedOldest_, true)) return;
    stream_.timeline().notices.push_back(
        {time,
         "Suspended fibers had over 100,000 zones and owners open, so those of the fibers that had "
         "waited longest were ended early."});
}

void Fibers::endThread(AppThread& thread, Time time) {
    suspend(thread);
    end(thread.ownFiber, time);
    thread.endAllZones(time, dictionary_, stream_.timeline());
}

Id Fibers::trackForZone(const AppThread& thread) {
    if (const std::optional<Id> track = thread.innermostTrack()) return *track;
    if (thread.fiber == thread.ownFiber) return thread.id;
    Fiber& fiber = fibers_.at(thread.fiber);
    if (!fiber.track) fiber.track = borrowTrack(fiber.name);
    return dictionary_.threadId(tracks_[*fiber.track].thread);
}

// Tracks are used again, so there are only as many as there are fibers inside zones at one time.
std::size_t Fibers::borrowTrack(Index name) {
    const auto unused = freeTracks_.lower_bound({name, 0});
    if (unused != freeTracks_.end() && unused->first == name)
        return freeTracks_.extract(unused).value().second;
    if (name != 0 && namedTracks_ == kMaxNamedTracks) return borrowTrack(0);
    namedTracks_ += name != 0 ? 1 : 0;
    const std::size_t track = tracks_.size();
    // Serials count down from below that of the zones that the app has timed.
    const Index thread = dictionary_.thread(~std::uint64_t{1} - track, kFirstFiberTrackId + track);
    tracks_.push_back({thread, name});
    dictionary_.renameThread(thread,
                             name != 0
                                 ? std::string(dictionary_.textAt(name))
                                 : "Fiber track " + std::to_string(tracks_.size() - namedTracks_),
                             true);
    return track;
}

void Fibers::returnTrack(Fiber& fiber) {
    if (fiber.track) freeTracks_.emplace(tracks_[*fiber.track].name, *fiber.track);
    fiber.track.reset();
}

void Fibers::listOpenZones(Time now, bool all, std::vector<Zone>& zones) const {
    std::size_t listed = 0;
    for (auto key = suspended_.begin();
         key != suspended_.end() && (all || listed < kMostListedFibers); ++key, ++listed)
        fibers_.at(*key).scopes.listOpenZones(now, dictionary_, zones);
}

void Fibers::markInUse() const {
    for (const auto& [key, fiber] : fibers_) {
        dictionary_.markText(fiber.name);
        if (fiber.runningOn == nullptr) fiber.scopes.markNames(dictionary_);
    }
    for (const Track& track : tracks_) {
        dictionary_.markThread(track.thread);
        dictionary_.markText(track.name);
    }
}

}  // namespace tidemark::client
