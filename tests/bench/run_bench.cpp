// The time that `tidemark run` adds to real programs, beside heaptrack's in the same run.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "support/child_process.hpp"

namespace {

using namespace tidemark::testing;
using Words = std::vector<std::string>;

constexpr int kRounds = 7;

constexpr const char* kIndexChurn = R"sql(
CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, body TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
INSERT INTO t SELECT i, printf('name-%d', i * 7919 % 100003), printf('%.*c', 20 + i % 200, 'x')
FROM n;
CREATE INDEX by_name ON t(name);
SELECT count(*), sum(length(g)) FROM (SELECT group_concat(upper(body)) AS g FROM t GROUP BY name);
)sql";

constexpr const char* kJsonChurn = R"py(
import json
document = [{"id": i, "name": f"item {i}", "tags": [str(i % 7), str(i % 11)]} for i in range(20_000)]
for _ in range(12):
    document = json.loads(json.dumps(document))
print(len(document))
)py";

double secondsOf(Words profiler, const Words& workload, const ScratchFolder& folder) {
    profiler.insert(profiler.end(), workload.begin(), workload.end());
    const auto start = std::chrono::steady_clock::now();
    // With a display, heaptrack would open its own viewer.
    const Outcome outcome = run(profiler, {{"PYTHONMALLOC", "malloc"},
                                           {"PYTHONHASHSEED", "0"},
                                           {"DISPLAY", ""},
                                           {"TIDEMARK_RUNTIME_DIR", folder / "apps"}});
    if (outcome.status != 0) throw std::runtime_error(profiler[0] + " failed: " + outcome.err);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compare(const char* name, const Words& workload) {
    const ScratchFolder folder;
    const std::vector<Words> profilers{{},
                                       {TIDEMARK_COMMAND, "run", "-o", folder / "run.tide", "--"},
                                       {"heaptrack", "-o", folder / "heaptrack"}};
    std::vector<std::vector<double>> seconds(profilers.size());
    for (int round = 0; round < kRounds; ++round)
        for (std::size_t index = 0; index < profilers.size(); ++index)
            seconds[index].push_back(secondsOf(profilers[index], workload, folder));
    const auto median = [&](std::size_t index) {
        std::ranges::sort(seconds[index]);
        return seconds[index][kRounds / 2];
    };
    fmt::print("{:<26}{:>8.2f} s{:>12.2f} s{:>10.2f} s{:>16.2f}\n", name, median(0), median(1),
               median(2), (median(1) - median(0)) / (median(2) - median(0)));
    std::fflush(stdout);
}

}  // namespace

int main() try {
    fmt::print("Real programs with full stacks, to the saved file; medians of {} rounds\n",
               kRounds);
    fmt::print("{:<26}{:>10}{:>14}{:>12}{:>16}\n", "", "alone", "tidemark run", "heaptrack",
               "added, ratio");
    compare("sqlite3, index churn", {"sqlite3", ":memory:", kIndexChurn});
    compare("python3, JSON churn", {"/usr/bin/python3", "-c", kJsonChurn});
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
