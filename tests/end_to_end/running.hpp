// Runs programs under `tidemark run`.
#pragma once

#include <gmock/gmock.h>

#include "reports.hpp"

namespace tidemark::testing {

using Words = std::vector<std::string>;
using ::testing::HasSubstr;

inline constexpr const char* kPython = "/usr/bin/python3";

class Running : public Reported {
protected:
    Words profiled(const Words& command) const {
        Words words{TIDEMARK_COMMAND, "run", "-o", file, "--"};
        words.insert(words.end(), command.begin(), command.end());
        return words;
    }

    Json profile(const Words& command, Variables chosen = {}) {
        outcome = run(profiled(command), variables(std::move(chosen)));
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        Json answers = reportOn(file);
        EXPECT_EQ(answers["complete"], true);
        EXPECT_EQ(answers["anomaly_groups"].size(), 0U);
        return answers;
    }

    // Unlike report(), it allows warnings: the system's programs are stripped.
    static Json reportOn(const std::string& capture) {
        return Json::parse(run({TIDEMARK_COMMAND, "report", capture, "--json"}).out);
    }

    // The reports on the processes that have events, but for the first.
    std::vector<Json> others() const {
        const Json answers = reportOn(file);
        std::vector<Json> found;
        for (const Json& process : answers.value("processes", Json::array()))
            if (!process.contains("brief") &&
                (process["process"]["pid"] != answers["process"]["pid"] ||
                 process["state"] == "replaced"))
                found.push_back(process);
        return found;
    }

    std::map<std::string, Json> othersByName() const {
        std::map<std::string, Json> byName;
        for (const Json& other : others()) byName[other["process"]["name"]] = other;
        return byName;
    }

    static int leaksOfSize(const Json& answers, int bytes) {
        return static_cast<int>(std::ranges::count_if(
            answers["leaks"], [&](const Json& leak) { return leak["bytes"] == bytes; }));
    }
};

}  // namespace tidemark::testing
