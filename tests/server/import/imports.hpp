#pragma once

#include <gmock/gmock.h>

#include <fstream>

#include "sandbox.hpp"
#include "server/query/overview.hpp"
#include "server/source/session/session.hpp"
#include "support/replay.hpp"

namespace tidemark::test {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::Replay;

// Allocations, frees, peak bytes, live blocks and live bytes.
using Figures = std::array<std::uint64_t, 5>;

class ImportTest : public ::testing::Test {
protected:
    std::string write(const std::string& contents, const std::string& name = "input") const {
        std::ofstream(sandbox / name, std::ios::binary) << contents;
        return sandbox / name;
    }

    // What a shell command prints, when run in the sandbox. Throws if it fails.
    std::string shell(const std::string& command) const {
        const testing::Outcome outcome =
            testing::run({"sh", "-c", "cd '" + sandbox / "" + "' && " + command});
        if (outcome.status != 0) throw std::runtime_error(command + ": " + outcome.err);
        return outcome.out;
    }

    // What `tidemark ARGUMENTS` prints and says, whatever its status. A pipe may follow them.
    std::string answerTo(const std::string& arguments) const {
        return shell("2>&1 " TIDEMARK_COMMAND " " + arguments + " || true");
    }

    // The pickle that Python makes of `value`, which `script` sets.
    std::string pickled(const std::string& script, int protocol = 4) const {
        write(script + "\nimport pickle\npickle.dump(value, open('made', 'wb'), " +
                  std::to_string(protocol) + ")",
              "make.py");
        shell("python3 make.py");
        return sandbox / "made";
    }

    // Also has the plain reader go through what the session saves.
    Replay open(const std::string& path) {
        session = server::Session::open(path);
        session->wait();
        if (!session->capture()) throw std::runtime_error(session->status().message);
        session->save(sandbox / "saved.tide");
        return Replay(testing::readFile(sandbox / "saved.tide"));
    }

    static std::string faultOf(const std::string& path) {
        const auto failed = server::Session::open(path);
        failed->wait();
        return failed->status().message;
    }

    const server::Overview& overview() const { return server::overviewOf(*session->capture()); }

    const server::PoolInfo& pool(const std::string& name) const {
        for (const server::PoolInfo& each : overview().pools)
            if (each.definition.name == name) return each;
        throw std::runtime_error("there is no pool " + name);
    }

    Figures figuresOf(const std::string& name) const {
        const protocol::Totals& totals = pool(name).totals;
        return {totals.allocations, totals.frees, totals.peakBytes, totals.liveCount(),
                totals.liveBytes()};
    }

    std::uint64_t unmatchedFrees() const { return overview().anomalyCounts[0]; }

    std::string notices() const {
        std::string all;
        for (const protocol::Notice& notice : overview().notices) all += notice.text + "\n";
        return all;
    }

    // An import defines each stack once, so its id is also its index in the store.
    std::vector<std::string> framesOf(protocol::Id stack) const {
        std::vector<std::string> lines;
        for (const server::SourceFrame& frame :
             server::framesOf(*session->capture(), static_cast<server::StackIndex>(stack))) {
            lines.push_back(frame.function);
            if (!frame.file.empty())
                lines.back() += " " + frame.file + ":" + std::to_string(frame.line);
            if (frame.inlined) lines.back() += " inlined";
        }
        return lines;
    }

    Sandbox sandbox;
    std::unique_ptr<server::Session> session;
};

}  // namespace tidemark::test
