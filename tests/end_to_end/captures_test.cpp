#include <csignal>

#include "reports.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {
namespace {

using Captures = Reported;

TEST_F(Captures, TheDemoAgreesWithSqliteAndItsLeakHeadsTheList) {
    const Json demo = report(recordOverTcp({TIDEMARK_DEMO, "--seconds", "1"}));
    EXPECT_EQ(demo["complete"], true);
    EXPECT_GT(told("sqlite3_memory_used"), 0U);
    EXPECT_EQ(demo["total"]["live_bytes"], told("sqlite3_memory_used"));
    EXPECT_EQ(demo["total"]["peak_bytes"], told("sqlite3_memory_highwater"));
    EXPECT_EQ(bytesByLabel(demo["peak_holders"])[""], told("sqlite3_memory_highwater"));
    EXPECT_TRUE(passesThrough(demo["leaks"][0]["stack"], "the planted leak"));
    EXPECT_EQ(demo["leaks"][0]["count"], 30);
    EXPECT_EQ(demo["anomaly_groups"].size(), 0U);
}

TEST_F(Captures, TheExampleInCNamesItsLeak) {
    const Json leaks = report(recordOverTcp({TIDEMARK_HELLO}))["leaks"];
    ASSERT_EQ(leaks.size(), 1U);
    EXPECT_EQ(leaks[0]["bytes"], 4096);
    EXPECT_TRUE(passesThrough(Json::array({leaks[0]["stack"][0]}), "names this line as a leak"));
}

TEST_F(Captures, TenMillionEventsOnFourThreadsMatchTheModel) {
    const Json crossed = report(recordOverTcp(scenario("crossThreads", 10'000'000)));
    for (const char* const figure : {"allocations", "frees", "allocated_bytes"})
        EXPECT_EQ(crossed["total"][figure], told(figure)) << figure;
    for (const char* const thread : {"t0", "t1", "t2", "t3"})
        EXPECT_EQ(bytesByLabel(crossed["leaks"])[thread], told(thread));
    for (const Json& count : crossed["anomalies"]) EXPECT_EQ(count, 0);
}

TEST_F(Captures, ReportsStayTheSameOnceTheBinaryIsGone) {
    const std::string copy = folder / "app";
    std::filesystem::copy_file(TIDEMARK_SCENARIO, copy);
    const std::string live = recordOverTcp({copy, "mistakes"});
    const Json openedOnce = report(file);
    std::filesystem::remove(copy);
    EXPECT_NE(openedOnce["leaks"][0]["stack"][0]["line"], 0);
    EXPECT_EQ(report(file), openedOnce);
    EXPECT_EQ(report(live), openedOnce);
}

TEST_F(Captures, AnomaliesComeWithTheirStacks) {
    record("mistakes");
    const Json mistakes = report(file);
    EXPECT_EQ(mistakes["anomalies"]["unmatched_frees"], 4);
    const auto isListed = [&](const char* stack, const char* line) {
        return std::ranges::any_of(mistakes["anomaly_groups"], [&](const Json& group) {
            return group.contains(stack) && passesThrough(group[stack], line);
        });
    };
    EXPECT_TRUE(isListed("stack", "the double free"));
    EXPECT_TRUE(isListed("stack", "the doubled address"));
    EXPECT_TRUE(isListed("earlier_stack", "the earlier block"));
}

TEST_F(Captures, LeaksNameTheInnermostBlocksAndWhatIsLeftOfTheirParents) {
    record("arenas");
    const Json arenas = report(file);
    EXPECT_EQ(arenas["total"]["live_bytes"], 4126);
    EXPECT_EQ(bytesByLabel(arenas["leaks"]),
              (BytesByLabel{
                  {"kept arena", 3096}, {"inside", 900}, {"inside twice", 100}, {"outside", 30}}));
}

TEST_F(Captures, ALateJoinerEndsWithTheSameAnswers) {
    ChildProcess app(scenario("longRun", 5'000'000), variables({{"TIDEMARK_WAIT", "1"}}));
    const std::string address = awaitAddress(app);
    ChildProcess early(recorder(address, "early.tide"), variables());
    app.awaitOutput("paused");
    ChildProcess late(recorder(address, "late.tide"), variables());
    eventually("the late joiner", [&] { return std::filesystem::exists(folder / "late.tide"); });
    app.sendLine();
    for (ChildProcess* const process : {&early, &late}) EXPECT_EQ(process->wait().status, 0);
    outcome = app.wait();

    const Json whole = report(file);
    EXPECT_EQ(whole["total"]["peak_bytes"], told("peak_bytes"));
    EXPECT_EQ(whole["total"]["live_bytes"], told("live_bytes"));
    const Json joinedEarly = report(folder / "early.tide");
    const Json joinedLate = report(folder / "late.tide");
    EXPECT_EQ(joinedLate["gaps"][0]["kind"], "joined_late");
    for (const char* const answer :
         {"total", "pools", "peak_holders", "leaks", "zones", "anomalies", "anomaly_groups"}) {
        EXPECT_TRUE(joinedEarly[answer] == whole[answer]) << answer;
        EXPECT_TRUE(joinedLate[answer] == whole[answer]) << answer;
    }
}

TEST_F(Captures, WhenTheAppDiesWhatArrivedIsKeptAndMarked) {
    ChildProcess app(scenario("churns", 1000), variables({{"TIDEMARK_WAIT", "1"}}));
    ChildProcess recording(recorder(awaitAddress(app), "live.tide"), variables());
    eventually("the events", [&] {
        const std::string arrived = readFile(folder / "live.tide");
        return !arrived.empty() && Replay(arrived).frees == 1000;
    });
    app.signal(SIGKILL);
    EXPECT_EQ(recording.wait().status, 0);
    const Json kept = report(folder / "live.tide");
    EXPECT_EQ(kept["complete"], false);
    EXPECT_EQ(kept["total"]["frees"], 1000);
}

// Each format version keeps a capture of the `everyMacro` scenario, which must always open.
TEST_F(Captures, FormatOneOpensWhole) {
    const Json old = report(TIDEMARK_SOURCE_DIR "/tests/fixtures/format-1.tide");
    EXPECT_EQ(old["complete"], true);
    EXPECT_EQ(old["total"]["peak_bytes"], 1500);
    EXPECT_EQ(bytesByLabel(old["leaks"]), (BytesByLabel{{"sky 1", 800}, {"", 200}}));
    EXPECT_EQ(old["leaks"][0]["stack"][0]["line"], 23);
    EXPECT_EQ(old["zones"].size(), 3U);
    EXPECT_EQ(old["events"]["kernels"], 1);
}

// This one joined late, so it starts from a checkpoint; it also has frees across chunks.
TEST_F(Captures, FormatOneOpensFromACheckpoint) {
    const Json old = report(TIDEMARK_SOURCE_DIR "/tests/fixtures/format-1-late.tide");
    EXPECT_EQ(old["gaps"].size(), 1U);
    EXPECT_EQ(old["ended"], true);
    EXPECT_EQ(old["total"]["live_bytes"], 6720);
    EXPECT_EQ(old["total"]["peak_bytes"], 11824);
    EXPECT_EQ(old["total"]["allocated_bytes"], 31516400);
}

// This one is the fuzzers' trimmed JSONL seed: its peak is known only from its checkpoint.
TEST_F(Captures, FormatOneOpensTrimmed) {
    const Json old = report(TIDEMARK_SOURCE_DIR "/tests/fixtures/format-1-trimmed.tide");
    ASSERT_EQ(old["gaps"].size(), 1U);
    EXPECT_EQ(old["gaps"][0]["kind"], "trimmed");
    EXPECT_EQ(old["total"]["peak_bytes"], 60);
    EXPECT_EQ(old["total"]["allocated_bytes"], 77);
    EXPECT_EQ(old["total"]["live_bytes"], 7);
}

// This one is of the program in docs/guides/find-a-leak.md, in which Valgrind finds 2,410 B lost.
TEST_F(Captures, FormatOneOpensWithItsScans) {
    const Json old = report(TIDEMARK_SOURCE_DIR "/tests/fixtures/format-1-scanned.tide");
    EXPECT_EQ(old["lost_bytes"], 2410);
    EXPECT_EQ(old["leaks"][0]["verdict"], "lost_indirectly");
    EXPECT_EQ(old["leaks"][0]["bytes"], 2010);
    EXPECT_EQ(old["holders"][1]["name"], "shop.receipts");
    EXPECT_EQ(old["holders"][1]["bytes"], 773870);
}

// This one is of a program with two callers of one recursion, recorded with TIDEMARK_STACKS=100.
// The first loses 1,000 B from 80 levels down, and the second 50,000 B from 200.
TEST_F(Captures, FormatTwoOpensWithItsStackTree) {
    const Json old = report(TIDEMARK_SOURCE_DIR "/tests/fixtures/format-2.tide");
    EXPECT_EQ(old["complete"], true);
    EXPECT_EQ(old["lost_bytes"], 51000);
    ASSERT_EQ(old["leaks"].size(), 2U);
    EXPECT_EQ(old["leaks"][0]["stack_end"], "cut");
    EXPECT_EQ(old["leaks"][0]["stack"].size(), 100U);
    EXPECT_EQ(old["leaks"][1]["stack_end"], "whole");
    EXPECT_EQ(old["leaks"][1]["stack"][80]["function"], "shallow");
}

}  // namespace
}  // namespace tidemark::testing
