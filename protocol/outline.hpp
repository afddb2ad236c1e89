// The live bytes of a whole run, in bounded memory. It travels in checkpoints, so that a reader
// which has one of those and none of the events before it can still draw every spike.
#pragma once

#include <map>

#include "protocol/ledger.hpp"

namespace tidemark::protocol {

class Outline {
public:
    static constexpr std::size_t kMaxRunsPerScope = 2048;
    static constexpr std::size_t kMaxRuns = 32768;

    // To be called before each change to `ledger`.
    void before(Time time, Ledger& ledger) {
        if (time >= due_) [[unlikely]]
            beginRun(time, ledger);
        end_ = time;
    }
    Time due() const { return due_; }  // until then, only the last call of before() is needed
    // By scope, then time.
    std::vector<OutlineRun> runs(Ledger& ledger);
    // For a ledger that has missed events: there are no runs from now on.
    void abandon();

private:
    void beginRun(Time time, Ledger& ledger);
    void endRun(Ledger& ledger);
    bool isTooFine() const;
    void coarsen();

    std::map<std::pair<ScopeKind, std::int32_t>, std::vector<OutlineRun>> runs_;
    Time width_ = kBlockTimeStep;  // no run crosses a multiple of this
    Time begin_ = 0;
    Time end_ = 0;
    Time due_ = 0;
    bool abandoned_ = false;
};

}  // namespace tidemark::protocol
