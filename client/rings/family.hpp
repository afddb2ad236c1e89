// Memory that all processes of one collector share, and that their forked children inherit. Under
// `tidemark run`, a process notes here each program that it starts, and the collector strikes the
// note out when that program connects. What is left at the end was not recorded.
//
// Writing a note takes no descriptor, lock or allocation, so it can be done after vfork.
#pragma once

#include <algorithm>
#include <cerrno>
#include <string_view>

#include "client/rings/index_pool.hpp"

namespace tidemark::client {

// Why a process cannot be recorded, where it or its parent knows.
struct Obstacle {
    enum class Kind : std::uint32_t {
        None,
        // These two are noted by the process that starts a program.
        Environment,
        SeccompOfStarter,
        Sanitizer,
        Seccomp,
        Launching,
        Connecting,
        Mapping,
    };

    // In words that follow "it was not recorded: ", and that the error may follow.
    std::string_view cause() const {
        switch (kind) {
            case Kind::Environment:
                return "it was started without Tidemark's LD_PRELOAD or TIDEMARK_RUN_SOCKET";
            case Kind::Sanitizer: return "it has a sanitizer";
            case Kind::SeccompOfStarter:
            case Kind::Seccomp:
                return "its seccomp filter forbids system calls that the recorder needs to start";
            case Kind::Launching: return "the collector process could not be started";
            case Kind::Mapping:
                return error == ENOMEM
                           ? "it has too little address space for the recorder; see ulimit -v"
                           : "the recorder could not map its buffers";
            default: return "the recorder could not reach its collector";
        }
    }

    Kind kind = Kind::None;
    std::int32_t error = 0;  // as in errno, or 0
};

struct StartNote {
    static constexpr std::int32_t kPidToCome = -1;
    static constexpr std::int32_t kAnyPid = 0;  // system() and popen() do not tell

    // From Family::turns, so it is never used twice. It is 0 unless the rest is filled in.
    std::atomic<std::uint64_t> turn;
    std::int64_t startedNs;          // on CLOCK_MONOTONIC
    std::atomic<std::int32_t> pid;   // as the process itself sees it
    std::atomic<bool> wasSignalled;  // as it started, so it may have ended before it could connect
    Obstacle obstacle;
    std::array<char, 96> program;  // the end of its path
};

// Lives in zero-filled pages, and is never constructed.
struct Family {
    static constexpr std::uint32_t kMaxNotes = 4096;
    static constexpr std::size_t kPlacesForABinary = 16;
    static constexpr std::uint64_t kTakenEnding = 1;

    struct Ticket {
        std::uint32_t index = 0;  // 0 if there was no room
        std::uint64_t turn = 0;
    };

    // Orders the notes and the connections.
    std::uint64_t takeTurn() { return turns.fetch_add(1) + 1; }

    Ticket add(std::string_view program, std::int32_t pid, Obstacle obstacle, std::int64_t nowNs) {
        const Ticket ticket{indexes.take(), takeTurn()};
        if (ticket.index == 0) {
            unnoted.fetch_add(1);
            return ticket;
        }
        StartNote& note = notes[ticket.index];
        note.startedNs = nowNs;
        note.pid.store(pid);
        note.wasSignalled.store(false);
        note.obstacle = obstacle;
        note.program = {};
        program.remove_prefix(program.size() - std::min(program.size(), note.program.size() - 1));
        std::ranges::copy(program, note.program.begin());
        note.turn.store(ticket.turn);
        return ticket;
    }

    // Does nothing if the note is gone already.
    void strikeOut(Ticket ticket) {
        if (ticket.index == 0)
            unnoted.fetch_sub(1);
        else if (notes[ticket.index].turn.compare_exchange_strong(ticket.turn, 0))
            indexes.giveBack(ticket.index);
    }

    template <class Visit>
    void forEachNote(Visit visit) {
        const std::uint32_t last = std::min(indexes.everUsed(), kMaxNotes - 1);
        for (std::uint32_t index = 1; index <= last; ++index)
            if (const std::uint64_t turn = notes[index].turn.load())
                visit(notes[index], Ticket{index, turn});
    }

    // The binaries that hold no allocator, by their identities. Since each process would ask about
    // the same few, only the first does. One that is pushed out is asked about again.
    bool isPlain(std::uint64_t binary) const {
        for (std::size_t step = 0; step < kPlacesForABinary; ++step)
            if (plainBinaries[(binary + step) % plainBinaries.size()] == binary) return true;
        return false;
    }

    void notePlain(std::uint64_t binary) {
        std::size_t step = 0;
        while (step + 1 < kPlacesForABinary &&
               plainBinaries[(binary + step) % plainBinaries.size()] != 0)
            ++step;
        plainBinaries[(binary + step) % plainBinaries.size()] = binary;
    }

    // A child that its parent has waited for. Only the parent learns the status of one that has
    // never connected, and before Linux 6.15 that of any child.
    struct Ending {
        std::uint32_t pid;
        std::uint32_t parent;
        int waitStatus;
    };

    // The oldest is overwritten if the collector is that far behind.
    void addEnding(const Ending& ending) {
        endings[endingsAdded.fetch_add(1) % endings.size()].store(
            std::uint64_t{ending.pid} << 40 | std::uint64_t{ending.parent} << 16 |
            static_cast<std::uint16_t>(ending.waitStatus));
    }

    // For the collector. One that is still being written is left for a later call.
    template <class Visit>
    void takeEndings(Visit visit) {
        const std::uint64_t added = endingsAdded.load();
        if (added - endingsTaken > endings.size()) endingsTaken = added - endings.size();
        std::uint64_t firstLeft = added;
        for (std::uint64_t next = endingsTaken; next != added; ++next) {
            std::atomic<std::uint64_t>& slot = endings[next % endings.size()];
            const std::uint64_t packed = slot.load();
            if (packed == 0) firstLeft = std::min(firstLeft, next);
            if (packed <= kTakenEnding) continue;
            slot.store(kTakenEnding);
            visit(Ending{static_cast<std::uint32_t>(packed >> 40),
                         static_cast<std::uint32_t>(packed >> 16) & 0xFFFFFF,
                         static_cast<std::uint16_t>(packed)});
        }
        for (; endingsTaken != firstLeft; ++endingsTaken)
            endings[endingsTaken % endings.size()].store(0);
    }

    std::int32_t adopter;  // the collector's pid, if it adopts the orphans; or 0
    std::uint64_t secret;  // shows that a process is of the family, whichever user it has become
    std::atomic<std::uint64_t> turns;
    std::atomic<std::uint64_t> unnoted;  // programs for which there was no room
    std::array<std::atomic<std::uint64_t>, 2048> plainBinaries;
    std::atomic<std::uint64_t> endingsAdded;
    std::uint64_t endingsTaken;
    std::array<std::atomic<std::uint64_t>, 4096> endings;
    IndexPool<kMaxNotes> indexes;
    std::array<StartNote, kMaxNotes> notes;
};

}  // namespace tidemark::client
