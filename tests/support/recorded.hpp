#pragma once

#include <gtest/gtest.h>

#include "support/child_process.hpp"
#include "support/replay.hpp"

namespace tidemark::testing {

// Runs scenarios of tests/apps, with their output and adverts in a folder of the test's own.
class Recorded : public ::testing::Test {
protected:
    Variables variables(Variables chosen = {}) const {
        chosen.insert({{"TIDEMARK_OUTPUT", file},
                       {"TIDEMARK_LISTEN", "127.0.0.1:0"},
                       {"TIDEMARK_RUNTIME_DIR", folder / "apps"}});
        return chosen;
    }

    static std::vector<std::string> scenario(const std::string& name, std::uint64_t number = 0) {
        return {TIDEMARK_SCENARIO, name, std::to_string(number)};
    }

    // Expects the app to end well and quietly.
    Replay record(const std::string& name, std::uint64_t number = 0, Variables chosen = {}) {
        outcome = run(scenario(name, number), variables(std::move(chosen)));
        EXPECT_EQ(outcome.status, 0);
        EXPECT_EQ(outcome.err, "");
        Replay replay(readFile(file));
        EXPECT_TRUE(replay.ended);
        return replay;
    }

    std::uint64_t told(const std::string& name) const {
        return static_cast<std::uint64_t>(figureIn(outcome.out, name));
    }

    ScratchFolder folder;
    std::string file = folder / "capture.tide";
    Outcome outcome;
};

using BytesByLabel = std::map<std::string, std::uint64_t>;

inline constexpr bool kSanitized = sizeof TIDEMARK_SANITIZE > 1;

}  // namespace tidemark::testing
