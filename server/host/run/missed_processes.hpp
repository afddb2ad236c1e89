// Keeps track of the processes of one run that were not recorded, or not to their end. The first
// process's stream tells of them, and the job's table of those that come after its end.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "client/collector/shared_memory.hpp"
#include "client/rings/family.hpp"

namespace tidemark::server {

// In words that follow "was not recorded: ".
std::string explain(client::Obstacle obstacle);
// The same for a failure of this process.
std::string explain(const std::exception& failure);
// The same for a program that has never connected, going by its file.
std::string explainAbsenceOf(const std::string& program);

// "NAME was not recorded: CAUSE."
std::string unrecordedNotice(const std::string& name, const std::string& cause);

// Every method may be called from any thread. See client/rings/family.hpp.
class MissedProcesses {
public:
    struct Unrecorded {
        std::string program;
        std::string cause;
    };

    const client::SharedMemory& memory() const { return memory_; }
    client::Family& family() const { return *static_cast<client::Family*>(memory_.data()); }

    // A process has connected, with this pid in its own namespace. Returns its turn.
    std::uint64_t noteArrival(std::int32_t pid, bool isForked);
    // Whether that program has called exec since, and the next one has not connected.
    bool hasCalledExec(std::int32_t pid, std::uint64_t arrival);
    // For one that has ended: what it became, unless that was killed as it started.
    std::optional<Unrecorded> takeLaterProgram(std::int32_t pid, std::uint64_t arrival);
    // The program that a process was to run, if it has never connected; or nothing.
    std::string programOf(std::int32_t pid);

    // A whole sentence.
    void add(const std::string& line);
    // Whether a process that has not connected may still do so.
    bool expectsMore();

    // Call this once the first process has ended. It `isFinal` if all other recordings have
    // finished. If their processes `areAllGone`, any that still has the shared memory is a child
    // that was never heard of.
    void close(bool isFinal, bool areAllGone);
    // Waits for that, and then does takeNew(). Call it after the first process's own
    // takeLaterProgram().
    std::vector<std::string> awaitAll();
    // The sentences that have not been taken yet, of a few in all. If it `isFinal`, they tell of
    // the programs that have never connected too, and the last counts any others.
    std::vector<std::string> takeNew(bool isFinal);

private:
    struct Arrival {
        std::int32_t pid;
        std::uint64_t turn;
    };
    using Ticket = client::Family::Ticket;

    // These four need the mutex.
    std::optional<Ticket> latestNote(std::int32_t pid, std::uint64_t after, std::uint64_t before);
    void strikeOutArrivals(bool isFinal);
    void addLine(const std::string& line);
    void addAbsent();

    client::SharedMemory memory_{sizeof(client::Family)};
    std::mutex mutex_;
    std::condition_variable closing_;
    bool isClosed_ = false;
    bool isFinal_ = false;
    bool hasAddedAbsent_ = false;
    std::vector<Arrival> arrivals_;  // whose notes may still lack their pids
    std::vector<std::string> lines_;
    std::size_t takenLines_ = 0;
    std::uint64_t untold_ = 0;
};

}  // namespace tidemark::server
