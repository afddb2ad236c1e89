#include <gmock/gmock.h>

#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using namespace ::testing;

class Nvtx : public Recorded {
protected:
    Replay expectRanges(const std::vector<std::string>& command) {
        outcome = run(command, variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_EQ(outcome.out, "outer 0\ninner 1\npopped 1\ndomain 0\nextra 1\n");
        Replay replay(readFile(file));
        EXPECT_EQ(replay.anomalyCount(), 0U);

        std::vector<std::string> zones;
        for (const protocol::Zone& zone : replay.timeline.zones) {
            const bool pushed = replay.threads.at(zone.thread).name == "trainer";
            zones.push_back(replay.texts.at(zone.name) +
                            (pushed ? "/" + std::to_string(zone.depth) : ""));
        }
        // "net: send" outlasts the range that it began in, so it is cut in two.
        EXPECT_THAT(zones, UnorderedElementsAre("outer/0", "inner/1", "io: read/1", "net: send/2",
                                                "net: send/1", "ascii/0", "at exit/0", "net: read",
                                                "wide", "started", "request"));
        std::vector<std::string> marks;
        for (const protocol::Mark& mark : replay.timeline.marks)
            marks.push_back(replay.threads.at(mark.thread).name + " " + replay.texts.at(mark.text));
        EXPECT_THAT(marks, ElementsAre("trainer io: read", "trainer (unnamed)", "trainer ascii",
                                       "named by another \u00e9\u20ac\U0001F30A"));
        EXPECT_THAT(replay.timeline.notices,
                    ElementsAre(Field(&protocol::Notice::text, HasSubstr("popped where none"))));
        return replay;
    }
};

TEST_F(Nvtx, ShowsInAnAppThatLinksTheClient) { expectRanges({TIDEMARK_NVTX_PROGRAM "-linked"}); }

TEST_F(Nvtx, CanBeTurnedOff) {
    EXPECT_EQ(run({TIDEMARK_NVTX_PROGRAM "-linked"}, variables({{"TIDEMARK_NVTX", "0"}})).status,
              0);
    EXPECT_THAT(Replay(readFile(file)).timeline.zones, IsEmpty());
}

#ifdef TIDEMARK_COMMAND
TEST_F(Nvtx, ShowsUnderRunWithTheBlocksOfEachRange) {
    const Replay replay =
        expectRanges({TIDEMARK_COMMAND, "run", "-o", file, "--", TIDEMARK_NVTX_PROGRAM});
    EXPECT_THAT(replay.live, Contains(Pair(_, AllOf(Field(&Replay::Block::size, 12345),
                                                    Field(&Replay::Block::zone, "inner")))));
}

TEST_F(Nvtx, EachFiberHasItsOwnRanges) {
    run({TIDEMARK_COMMAND, "run", "-o", file, "--", TIDEMARK_NVTX_PROGRAM, "fiber"}, variables());
    const Replay replay(readFile(file));
    ASSERT_EQ(replay.timeline.zones.size(), 2U);
    EXPECT_EQ(replay.texts.at(replay.timeline.zones[1].name), "net: send");
    EXPECT_EQ(replay.timeline.zones[1].allocatedBytes, 12345U);
    EXPECT_EQ(replay.anomalyCount(), 0U);
}

TEST_F(Nvtx, AForkedChildMayEndItsParentsRange) {
    run({TIDEMARK_COMMAND, "run", "-o", file, "--", TIDEMARK_NVTX_PROGRAM, "fork"}, variables());
    for (const protocol::StreamId process : {0U, 1U}) {
        const Replay replay(readFile(file), process);
        EXPECT_TRUE(replay.ended);
        EXPECT_EQ(replay.anomalyCount(), 0U);
    }
}
#endif

}  // namespace
}  // namespace tidemark::testing
