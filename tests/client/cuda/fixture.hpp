// Runs the CUDA scenarios on the simulated machine through the real client, and reads the result.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>

#include "simulated/places.hpp"
#include "support/recorded.hpp"

namespace tidemark::testing {

using namespace protocol;
using namespace ::testing;

inline constexpr std::uint64_t kTotal = 16384 * kMiB;
inline constexpr std::uint64_t kContext = 300 * kMiB;

class Cuda : public Recorded {
protected:
    Replay simulate(const std::string& name, std::uint64_t number = 0, Variables chosen = {}) {
        std::vector<std::string> command = launcher;
        command.insert(command.end(), {TIDEMARK_CUDA_SCENARIO, name, std::to_string(number)});
        outcome = run(command, variables(std::move(chosen)));
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        Replay replay(readFile(file));
        EXPECT_TRUE(replay.ended);
        EXPECT_EQ(replay.anomalyCount(), anomalies);
        return replay;
    }

    std::vector<std::string> launcher;
    std::uint64_t anomalies = 0;
};

using Blocks = std::map<BlockId, Replay::Block>;

// Each as "SLOT POOL MIB KIND", and then the stream if it has one.
inline std::vector<std::string> listed(const Blocks& blocks) {
    std::vector<std::string> lines;
    for (const auto& [id, block] : blocks) {
        if (!block.pool.starts_with("cuda:")) continue;
        const bool inSlot = block.address >= at(0) && block.address < at(100);
        lines.push_back((inSlot ? std::to_string((block.address - at(0)) / (at(1) - at(0))) : "-") +
                        " " + block.pool + " " + std::to_string(block.size / kMiB) + " " +
                        block.kind +
                        (block.stream != 0 ? " on " + std::to_string(block.stream) : ""));
    }
    return lines;
}

inline std::vector<std::uint64_t> reserves(const Replay& replay, const std::string& pool) {
    std::vector<std::uint64_t> mebibytes;
    for (const Reservation& change : replay.timeline.reservations)
        if (change.pool == replay.pool(pool).id) mebibytes.push_back(change.bytes / kMiB);
    return mebibytes;
}

inline std::vector<std::pair<AccessKind, std::uint64_t>> accessed(const Replay& replay) {
    std::vector<std::pair<AccessKind, std::uint64_t>> starts;
    for (const Access& access : replay.timeline.accesses) {
        const Blocks& blocks = replay.live.contains(access.block) ? replay.live : replay.freed;
        EXPECT_NE(access.correlation, 0U);
        starts.emplace_back(access.kind, blocks.at(access.block).address);
    }
    return starts;
}

inline std::vector<std::string> namesOfWork(const Replay& replay) {
    std::vector<std::string> names;
    for (const GpuWork& work : replay.gpuWork) names.push_back(replay.texts.at(work.name));
    return names;
}

inline bool reachesTheApp(const Replay& replay, Id stack) {
    return std::ranges::any_of(replay.framesOf(stack), [&](const protocol::FrameDef& frame) {
        return frame.module != 0 &&
               replay.modules.at(frame.module).path.ends_with("tidemark-cuda-scenario");
    });
}

inline auto oneNotice(const std::string& part) {
    return ElementsAre(Field(&Notice::text, HasSubstr(part)));
}

inline const Variables kSharingCupti{{"SIMULATED_CUPTI_VERSION", "130300"},
                                     {"SIMULATED_DRIVER_VERSION", "13030"}};

inline const std::vector<std::string> kEveryKind{"1 cuda:1 1 device",
                                                 "2 cuda:0 2 pitched",
                                                 "3 cuda:0:managed 3 managed",
                                                 "4 cuda:pinned 4 pinned",
                                                 "5 cuda:pinned 5 pinned",
                                                 "6 cuda:registered 6 registered",
                                                 "7 cuda:registered 7 registered",
                                                 "8 cuda:1:async 8 stream-ordered on 22",
                                                 "9 cuda:1:async 9 stream-ordered on 7",
                                                 "10 cuda:pinned 10 stream-ordered on 21",
                                                 "11 cuda:0:managed 11 stream-ordered on 8",
                                                 "12 cuda:1 12 virtual, created, 2 MiB pages",
                                                 "13 cuda:pinned 13 virtual, created, 2 MiB pages"};

}  // namespace tidemark::testing
