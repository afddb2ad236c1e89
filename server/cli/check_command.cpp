#include <fmt/core.h>

#include <iostream>

#include "server/base/format.hpp"
#include "server/base/quantities.hpp"
#include "server/cli/answer_commands.hpp"
#include "server/output/report/check_doubts.hpp"

namespace tidemark::server {
namespace {

Limits limitsOf(const CheckCommand& command) {
    Limits limits{.noGrowth = command.noGrowth,
                  .allowIncomplete = command.allowIncomplete,
                  .warmUpSteps = command.warmUpSteps};
    if (command.maxPeak) limits.maxPeak = parseSize(*command.maxPeak, "--max-peak");
    if (command.maxLeaked) limits.maxLeaked = parseSize(*command.maxLeaked, "--max-leaked");
    if (command.maxUnfreed) limits.maxUnfreed = parseSize(*command.maxUnfreed, "--max-unfreed");
    if (command.maxResident) limits.maxResident = parseSize(*command.maxResident, "--max-resident");
    if (!limits.concernBlocks() && !limits.maxResident) limits.maxLeaked = 0;
    if (limits.maxPeak && command.filter.pools.size() > 1)
        throw Error("several pools have no peak of their own; give --max-peak one --pool");
    return limits;
}

// Sets `options` to those that the result is to be written with.
CheckResult checkOne(CheckCommand command, const Capture& capture, Limits limits,
                     const Suppressions& rules, ReportOptions& options) {
    const std::vector<Doubt> unrecorded = removeUnrecorded(capture, command.filter);
    if (!unrecorded.empty() && command.filter.pools.empty())
        limits = {.allowIncomplete = limits.allowIncomplete};  // nothing is left to check
    options = command.optionsFor(capture, rules);
    limits.range = rangeOf(capture, command.times, options.scope);
    CheckResult result = runCheck(capture, limits, options,
                                  command.json ? jsonCheckLimit(options) : textCheckLimit(options));
    result.doubts.insert(result.doubts.end(), unrecorded.begin(), unrecorded.end());
    return result;
}

// `tidemark run` saves each child as NAME.PID.tide, while the first process runs.
void sayIfChildrenAreLeftOut(const std::string& file, const Capture& capture) {
    namespace fs = std::filesystem;
    const protocol::Process& process = overviewOf(capture).process;
    if (process.origin != protocol::Origin::Run) return;
    const fs::path stem = fs::path(file).replace_extension();
    const std::string prefix = stem.filename().string() + ".";
    std::uint64_t children = 0;
    std::error_code unlisted;
    for (const fs::directory_entry& entry :
         fs::directory_iterator(fs::absolute(file).parent_path(), unlisted)) {
        const std::string name = entry.path().filename();
        const auto written = std::chrono::file_clock::to_sys(entry.last_write_time(unlisted));
        children +=
            name.starts_with(prefix) && std::isdigit(name[prefix.size()]) != 0 &&
            name.ends_with(".tide") &&
            std::chrono::nanoseconds(written.time_since_epoch()).count() >= process.startUnixNs;
    }
    if (children != 0)
        say(fmt::format("this left out {} of child processes; to check those too, add {}.*.tide",
                        formatCount(children, "capture"), stem.string()));
}

}  // namespace

void CheckCommand::run() const {
    const Limits limits = limitsOf(*this);
    const Suppressions rules = readRules();
    const std::vector<CapturePtr> captures = loadAll();
    std::vector<ReportOptions> options(files.size());
    std::vector<CheckResult> results;
    for (std::size_t file = 0; file < files.size(); ++file)
        results.push_back(aboutFile(*this, file, [&] {
            return checkOne(*this, *captures[file], limits, rules, options[file]);
        }));
    printEach(*this, [&](std::size_t file) {
        (json ? writeJsonCheck : writeTextCheck)(std::cout, *captures[file], results[file],
                                                 options[file]);
    });
    if (!json && files.size() > 1)
        writeVerdictOnAll(std::cout, files, results, options.front().bold);
    if (files.size() == 1) sayIfChildrenAreLeftOut(files[0], *captures[0]);
    if (!std::ranges::all_of(results, &CheckResult::passed)) throw CheckFailed();
}

}  // namespace tidemark::server
