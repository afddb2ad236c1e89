// One export under way. It hands a format's writer one process at a time, so that a job of
// thousands needs little more memory than its largest process.
#pragma once

#include "server/analysis/compare/job_peak.hpp"
#include "server/analysis/findings/progress.hpp"
#include "server/output/export/export.hpp"
#include "server/output/export/output.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {

class ExportRun;

// One process's turn.
struct ProcessExport {
    // What the tables call it. Pids cannot serve: they are used again, and outlast an exec.
    std::uint64_t number() const { return index + 1; }
    void warn(const std::string& sentence);

    ExportRun& run;
    const Capture& capture;
    std::size_t index = 0;  // in the list
    const ListedProcess& listed;
    Time offset = 0;  // added to a time of its own, gives the export's
    PoolId pool = 0;  // 0 for the process's total
    std::vector<std::string> warnings;
};

// Nothing if the capture has none of that name.
std::optional<PoolId> findPoolNamed(const Capture& capture, const std::string& name);

class ExportRun {
public:
    using Visit = std::function<void(ProcessExport&)>;

    // It refers to `processes`, `to` and `tell`.
    ExportRun(const ProcessList& processes, std::optional<std::string> poolName,
              FoldedWeight stackWeight, Outputs& to, std::stop_token stopToken,
              const std::function<void(double)>& tell);

    // Whether there are several processes. The export of one does not name it.
    bool isJob() const { return list.size() > 1; }
    // The places of the processes that have events, in the list's order.
    std::vector<std::size_t> recorded() const;
    // Exact for one process. For a job it goes by the allocations, which need no capture opened.
    std::uint64_t expectedEvents() const;

    // Both pass over a process that lacks the pool which was asked for.
    void visit(std::size_t index, const Visit& write);
    void forEachProcess(const Visit& write);

    // The blocks that the process has at the export's peak. Nothing if it has no part in that.
    std::optional<BlockSet> blocksAtPeak(const ProcessExport& process);

    void warn(std::string sentence) { ownWarnings_.push_back(std::move(sentence)); }
    // What several processes warn of comes once, with their number.
    std::vector<std::string> warnings() const;

    const ProcessList& list;
    const FoldedWeight weight;
    Outputs& outputs;
    const std::stop_token stop;
    Progress progress;

private:
    struct ProcessWarning {
        std::string text;
        std::size_t first = 0;
        std::size_t processes = 0;
    };

    void takeWarnings(ProcessExport& process);

    std::optional<std::string> poolName_;
    std::optional<CombinedPeak> peak_;
    std::vector<std::string> ownWarnings_;
    std::vector<ProcessWarning> processWarnings_;
    std::size_t untoldWarnings_ = 0;
};

}  // namespace tidemark::server
