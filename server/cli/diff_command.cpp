#include <iostream>

#include "server/cli/answer_commands.hpp"
#include "server/output/report/diff_report.hpp"

namespace tidemark::server {

void DiffCommand::run() const {
    if (files.size() == 1 && times.from.empty())
        throw Error("give two captures, or two moments of one, as in --from step:3 --to step:9");
    if (files.size() == 2 && times.from.empty() != times.to.empty())
        throw Error("give both --from and --to, or --at for the same moment of each capture");
    const Suppressions rules = readRules();
    std::vector<CapturePtr> captures;
    for (const ProcessList& list : listAll(ProcessList::Extent::WholeJob))
        captures.push_back(list.open(list.main()));
    const auto sideOf = [&](std::size_t file, const std::string& moment) {
        return aboutFile(*this, file, [&] {
            DiffSide side{captures[file], files[file], optionsFor(*captures[file], rules)};
            if (asksQuestion())
                side.options.question = questionFor(*side.capture, side.options, {.at = moment});
            return side;
        });
    };
    const DiffSide before = sideOf(0, times.hasRange() ? times.from : times.at);
    const DiffSide after = sideOf(files.size() - 1, !times.hasRange()  ? times.at
                                                    : times.to.empty() ? "end"
                                                                       : times.to);
    if (!json) return writeTextDiff(std::cout, before, after);
    writeJsonDiff(std::cout, before, after);
    std::cout << '\n';
}

}  // namespace tidemark::server
