// What every importer writes to. It drives the collector's own live set, dictionary and stream, so
// frees are paired, pools nested and checkpoints written as in a recording.
#pragma once

#include <map>
#include <optional>

#include "protocol/heap_scan.hpp"
#include "server/source/import/builder/stack_table.hpp"
#include "server/source/import/import.hpp"

namespace tidemark::server::importing {

using protocol::BlockId;
using protocol::Id;
using protocol::PoolId;
using protocol::Time;

// All that is known at the end of a gap.
struct Restatement {
    protocol::CheckpointStart start;
    std::vector<protocol::LiveBlock> blocks;
    std::map<Id, protocol::SiteState> sites;
    protocol::CheckpointEnd end;
};

struct GapInFile {
    Time time = 0;
    bool sinceStart = false;
    bool damaged = false;
    bool eventsMissing = false;
    std::optional<Restatement>
        restatement;  // if events are missing and there is none, figures stop
};

// Any call may throw Fault, Error or Cancelled. Ids are those that this builder gave out.
class CaptureBuilder {
public:
    CaptureBuilder(File& output, std::stop_token stop);
    ~CaptureBuilder();

    // To be filled in before the first event.
    protocol::Process& process();
    // Also names the process after its program.
    void setCommand(std::string_view commandLine);

    // ---- Definitions ----
    Id text(std::string_view text);
    StackTable& stacks();
    Id addThread(std::uint64_t systemId, std::string_view name);
    void renameThread(Id thread, std::string_view name);
    // An undeclared pool gets its parent inferred; a declared one has only the one that it is
    // given.
    PoolId pool(std::string_view name);
    PoolId declarePool(std::string_view name, protocol::PoolKind kind, std::int32_t device,
                       std::string_view parent = {});
    // Lets the blocks of a declared pool lie in those of any other, as in a recording.
    void nestByAddress(PoolId pool);
    // Its own id is ignored.
    Id defineSite(const protocol::SiteDef& site);

    // ---- Events that happen now, and in the order of the calls ----
    // A time that goes back is counted, and leaves the clock as it is.
    void advanceTo(Time time);
    Time now() const;
    // The site's container is found by address. With no zone, it gets the thread's innermost.
    BlockId allocate(Id thread, const protocol::SiteDef& site, std::uint64_t address,
                     std::uint64_t size);
    BlockId allocateAtSite(Id thread, Id site, std::uint64_t address, std::uint64_t size);
    // An unmatched free is an anomaly, listed with `stack`.
    void release(Id thread, PoolId pool, std::uint64_t address, Id stack = 0, Id label = 0);
    // For a file that frees the blocks inside another by itself: they no longer end with it.
    void keepChildrenAlive();
    // The block that starts there, or 0.
    BlockId blockAt(PoolId pool, std::uint64_t address) const;
    // Whether it is `block`, or continues it after a move into or out of another pool's block.
    bool isStillLive(PoolId pool, std::uint64_t address, BlockId block) const;
    // With `findBlock`, its block is the one that holds its address.
    void access(protocol::Access access, bool findBlock);
    void reserve(PoolId pool, std::uint64_t bytes, std::optional<Time> time = {});
    // Fills in the time, and what the pool holds and reserves if both are 0.
    void failAllocation(protocol::OutOfMemory failure);
    // Fills in the time, and the recorded bytes.
    void snapshot(protocol::DeviceSnapshot snapshot);
    void beginZone(Id thread, Id name);
    void endZone(Id thread);
    Id innermostZone(Id thread) const;

    // ---- Events with times of their own: add one to what these return ----
    protocol::Timeline& timeline();
    protocol::Gpu& gpu();
    // It stays open to the end.
    void addOpenZone(const protocol::Zone& zone);
    // For such times and durations. Returns `time`, which the capture will reach.
    Time checkedTime(Time time, Time duration = 0);

    // ---- What the user should know ----
    void notice(std::string text);
    // Gives one notice at the end, with the total: "`what`: 12."
    void count(std::string_view what, std::uint64_t times = 1);

    void addScan(const protocol::HeapScan& scan);
    void addBreakdown(const protocol::ResidentBreakdown& breakdown);
    void leaveGap(const GapInFile& gap);

    // Zones that are still open stay so. Returns the notices.
    std::vector<std::string> finish(bool ended, std::optional<Time> end = {});

private:
    struct State;

    std::unique_ptr<State> state_;
};

}  // namespace tidemark::server::importing
