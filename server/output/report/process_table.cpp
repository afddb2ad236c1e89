#include "server/output/report/process_table.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <numeric>

#include "server/base/format.hpp"

namespace tidemark::server {

ProcessGroupFigures figuresOfGroup(const ProcessList& list, const ProcessGroup& group,
                                   const SummedList& leaks) {
    ProcessGroupFigures figures;
    for (const std::size_t process : group.processes) {
        const protocol::JobProcess& row = list[process].row;
        figures.peakBytes = std::max(figures.peakBytes, row.peakBytes);
        figures.residentPeakBytes = std::max(figures.residentPeakBytes, row.residentPeakBytes);
        figures.residentAtPeak += list[process].residentAtPeak;
        if (const auto leaked = leaks.bytesByProcess.find(process);
            leaked != leaks.bytesByProcess.end())
            figures.leakedBytes += leaked->second;
        figures.hasSignal |=
            row.waitStatus != protocol::kUnknownStatus && WIFSIGNALED(row.waitStatus);
    }
    return figures;
}

void writeProcessTable(Page& page, const ProcessList& list, const SummedList& leaks,
                       std::size_t rows) {
    constexpr std::size_t kDeepestInset = 8;
    const std::vector<ProcessGroup> groups = groupProcesses(list);
    std::vector<ProcessGroupFigures> figures(groups.size());
    std::ranges::transform(groups, figures.begin(), [&](const ProcessGroup& group) {
        return figuresOfGroup(list, group, leaks);
    });

    // The largest and those that leak or crash take turns.
    std::vector<std::size_t> bySize(groups.size());
    std::iota(bySize.begin(), bySize.end(), 0);
    std::ranges::stable_sort(bySize, std::greater{}, [&](std::size_t group) {
        return list[groups[group].processes.front()].size();
    });
    std::vector<std::size_t> byFault = bySize;
    std::ranges::stable_sort(byFault, std::greater{}, [&](std::size_t group) {
        return std::pair(figures[group].hasSignal, figures[group].leakedBytes);
    });
    std::set<std::size_t> shown;
    for (std::size_t turn = 0; turn < 2 * groups.size() && shown.size() < rows; ++turn) {
        std::size_t group = (turn % 2 == 0 ? bySize : byFault)[turn / 2];
        while (shown.insert(group).second && groups[group].depth <= kDeepestInset)
            group = groups[group].parent;
    }

    using enum Table::Style;
    const auto sizeOrBlank = [](std::uint64_t bytes) {
        return bytes != 0 ? formatBytes(bytes) : "";
    };
    Table table({{Elastic, "process"},
                 {Right, "count"},
                 {Right, "pid"},
                 {Right, "peak"},
                 {Right, "peak RSS"},
                 {Right, "share of job"},
                 {Right, "leaked"},
                 {Elastic, "ended with"}});
    std::size_t unshown = list.size();
    for (const std::size_t index : shown) {
        const ProcessGroup& group = groups[index];
        const ListedProcess& largest = list[group.processes.front()];
        unshown -= group.processes.size();
        table.add({std::string(2 * std::min(group.depth, kDeepestInset), ' ') + largest.row.name,
                   group.processes.size() > 1 ? formatCount(group.processes.size()) : "",
                   std::to_string(largest.row.pid),
                   largest.stream ? formatBytes(figures[index].peakBytes) : "",
                   sizeOrBlank(figures[index].residentPeakBytes),
                   sizeOrBlank(figures[index].residentAtPeak),
                   sizeOrBlank(figures[index].leakedBytes), describeEndings(list, group)});
    }
    page.table(table);
    if (unshown != 0) page.line(fmt::format("and {} more; --top shows them", formatCount(unshown)));
}

}  // namespace tidemark::server
