// Real apps, read through the real command.
#pragma once

#include <nlohmann/json.hpp>

#include "support/recorded.hpp"

namespace tidemark::testing {

using Json = nlohmann::json;

class Reported : public Recorded {
protected:
    Json report(const std::string& capture) const {
        const Outcome reported = run({TIDEMARK_COMMAND, "report", capture, "--json"}, variables());
        EXPECT_EQ(reported.status, 0);
        EXPECT_EQ(reported.err, "");
        return Json::parse(reported.out);
    }

    std::vector<std::string> recorder(const std::string& address, const std::string& name) const {
        return {TIDEMARK_COMMAND, "record", address, "-o", folder / name};
    }

    // Runs an app to its end with `tidemark record` connected from the start.
    std::string recordOverTcp(const std::vector<std::string>& command) {
        ChildProcess app(command, variables({{"TIDEMARK_WAIT", "1"}}));
        EXPECT_EQ(run(recorder(awaitAddress(app), "live.tide"), variables()).status, 0);
        outcome = app.wait();
        EXPECT_EQ(outcome.status, 0);
        return folder / "live.tide";
    }
};

// Whether one of the frames lies on a line that holds `text`.
inline bool passesThrough(const Json& stack, const std::string& text) {
    return std::ranges::any_of(stack, [&](const Json& frame) {
        std::istringstream source(readFile(frame["file"]));
        std::string line;
        for (int number = 0; number < frame["line"]; ++number) std::getline(source, line);
        return line.find(text) != std::string::npos;
    });
}

inline BytesByLabel bytesByLabel(const Json& groups) {
    BytesByLabel bytes;
    for (const Json& group : groups) bytes[group["label"]] += group["bytes"].get<std::uint64_t>();
    return bytes;
}

}  // namespace tidemark::testing
