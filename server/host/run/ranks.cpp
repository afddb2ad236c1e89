#include "server/host/run/ranks.hpp"

#include <algorithm>
#include <fstream>

#include "client/collector/procfs.hpp"
#include "server/host/run/process_recording.hpp"

namespace tidemark::server {
namespace {

std::vector<std::string> wordsOf(std::uint32_t pid, const char* entry) {
    std::ifstream file("/proc/" + std::to_string(pid) + "/" + entry);
    std::vector<std::string> words;
    for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
    return words;
}

client::Rank rankOf(std::uint32_t pid) {
    const std::vector<std::string> environment = wordsOf(pid, "environ");
    return client::findRank([&](const std::string& name) -> std::string {
        for (const std::string& entry : environment)
            if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
        return "";
    });
}

// By its name, or by that of the script or module that an interpreter runs.
bool runsOneOf(std::uint32_t pid, std::initializer_list<std::string_view> names) {
    for (const std::string& word : wordsOf(pid, "cmdline")) {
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

void moveCapture(RecordedProcess& recorded, const std::string& path) {
    try {
        client::renameCapture(recorded.path, path);
        recorded.path = path;
    } catch (const client::WriteError&) {
        // It keeps its name, which the summary gives.
    }
}

}  // namespace

void Ranks::admit(std::uint32_t pid, bool isProgram, client::Settings& settings) {
    const client::Rank rank = settings.rank = rankOf(pid);
    const bool launches = isLauncher(pid);
    settings.holdsRank =
        rank.number >= 0 && !launches && !isWrapper(pid) && !descendsFromHolder(pid, rank);
    if (settings.holdsRank) {
        holders_[pid] = rank;
        settings.besideOutput = !namedAfter_.try_emplace(rank.number, pid).second;
        settings.nameByRank = !(isProgram && rank.isAlone);
        return;
    }
    // Other ranks have a script of their own, and a launcher must leave rank 0 its name.
    const bool nameIsShared = (rank.number >= 0 && !rank.isAlone && !launches) ||
                              (launches && settings.output.find("%r") != std::string::npos);
    settings.besideOutput = !isProgram || nameIsShared;
}

void Ranks::release(std::uint32_t pid, bool leftNoCapture) {
    holders_.erase(pid);
    if (leftNoCapture)
        std::erase_if(namedAfter_, [&](const auto& named) { return named.second == pid; });
}

bool Ranks::descendsFromHolder(std::uint32_t pid, const client::Rank& rank) const {
    while ((pid = client::procfs::parentOf(pid)) > 1)
        if (const auto holder = holders_.find(pid); holder != holders_.end())
            return holder->second == rank;
    return false;
}

std::vector<RecordedProcess> settleRanks(const std::vector<RecordedProcess*>& processes,
                                         const client::Settings& settings) {
    std::map<std::int32_t, std::vector<RecordedProcess*>> byRank;
    for (RecordedProcess* const recorded : processes)
        if (recorded->process.rank >= 0) byRank[recorded->process.rank].push_back(recorded);

    std::vector<RecordedProcess> ranks;
    client::Settings named = settings;
    named.nameByRank = true;
    for (const auto& [rank, claimants] : byRank) {
        RecordedProcess& highest = **std::ranges::max_element(
            claimants, {}, [](const RecordedProcess* one) { return one->total.peakBytes; });
        named.rank.number = rank;
        for (RecordedProcess* const other : claimants) {
            const std::uint32_t pid = other->process.pid;
            if (other == &highest || other->path != client::outputPath(named, pid, 0)) continue;
            moveCapture(*other, client::outputPath(named, pid, 1));
            if (other->path != client::outputPath(named, pid, 0))
                moveCapture(highest, client::outputPath(named, highest.process.pid, 0));
        }
        ranks.push_back(highest);
    }
    return ranks;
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
