#include "server/host/run/ranks.hpp"

#include <algorithm>

#include "server/host/run/process_name.hpp"

namespace tidemark::server {
namespace {

client::Rank rankOf(std::uint32_t pid) {
    const std::vector<std::string> environment = wordsOfProcess(pid, "environ");
    return client::findRank([&](const std::string& name) -> std::string {
        for (const std::string& entry : environment)
            if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
        return "";
    });
}

// By its name, or by that of the script or module that an interpreter runs.
bool runsOneOf(std::uint32_t pid, std::initializer_list<std::string_view> names) {
    for (const std::string& word : wordsOfProcess(pid, "cmdline")) {
        const std::string name = word.substr(word.rfind('/') + 1);
        if (std::ranges::find(names, name) != names.end()) return true;
        if (!name.starts_with("python") && !word.starts_with('-')) break;
    }
    return false;
}

bool isLauncher(std::uint32_t pid) {
    return runsOneOf(pid, {"accelerate", "deepspeed", "mpiexec", "mpirun", "srun", "torchrun",
                           "torch.distributed.launch", "torch.distributed.run"});
}

bool isWrapper(std::uint32_t pid) {
    return runsOneOf(pid, {"bash", "conda", "dash", "env", "ksh", "micromamba", "nice", "numactl",
                           "pixi", "sh", "taskset", "time", "timeout", "uv", "zsh"});
}

}  // namespace

void findRankOf(std::uint32_t pid, bool isFirst, const client::Rank& inheritedRank,
                client::Settings& settings) {
    const client::Rank rank = settings.rank = rankOf(pid);
    const bool isNewRank = rank.number >= 0 && rank != inheritedRank;
    const bool launches = (isFirst || isNewRank) && isLauncher(pid);
    settings.holdsRank = isNewRank && !launches && !isWrapper(pid);
    settings.nameByRank = settings.holdsRank && !(isFirst && rank.isAlone);
    // Other ranks have a script of their own, and a launcher must leave rank 0 its name.
    const bool nameIsShared = (rank.number >= 0 && !rank.isAlone && !launches) ||
                              (launches && settings.output.find("%r") != std::string::npos);
    settings.besideOutput = !settings.holdsRank && (!isFirst || nameIsShared);
}

std::vector<std::string> rankPattern(const client::Settings& settings) {
    if (settings.rank.number < 0 || settings.rank.isAlone) return {};
    constexpr std::int32_t kAnyNumber = 1'999'999'991;
    client::Settings any = settings;
    any.nameByRank = true;
    any.rank.number = kAnyNumber;
    const std::string path = client::outputPath(any, kAnyNumber, 0);
    const std::string number = std::to_string(kAnyNumber);
    std::vector<std::string> parts;
    std::size_t start = 0;
    for (std::size_t at = 0; (at = path.find(number, start)) != std::string::npos;
         start = at + number.size())
        parts.push_back(path.substr(start, at - start));
    parts.push_back(path.substr(start));
    return parts;
}

}  // namespace tidemark::server
