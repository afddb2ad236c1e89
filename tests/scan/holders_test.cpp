// What is lost and what is held, in the shapes that real programs have.
#include "scanning.hpp"

namespace tidemark::testing {
namespace {

// A list's node takes 40 bytes, and its vector 976.
constexpr std::uint64_t kOrdersBytes = 1000 * (40 + 976);

class HeldMemory : public Scanning {
protected:
    Json scan(const std::string& way) {
        Json answers = profile({TIDEMARK_SCAN_HOLDERS, way});
        EXPECT_EQ(answers["scan"]["done"], true) << answers["scan"];
        return answers;
    }
};

TEST_F(HeldMemory, IsNamedAfterVariablesAndMembers) {
    const Json answers = scan("variables");
    EXPECT_EQ(answers["leaked_bytes"], 0);
    EXPECT_EQ(heldBy(answers, "shop->orders"), kOrdersBytes);
    EXPECT_EQ(heldBy(answers, "shop->catalogue"), 50'000U);
    EXPECT_EQ(heldBy(answers, "shop"), kOrdersBytes + 50'000 + 48);
    EXPECT_EQ(heldBy(answers, "destroyedShop.orders"), kOrdersBytes);
    EXPECT_EQ(heldBy(answers, "perThread"), 7000U);
    EXPECT_EQ(heldBy(answers, "head and tail"), 1600U);
    EXPECT_EQ(answers["reachable"][0]["held_by"], "shop->orders");
    EXPECT_EQ(run({TIDEMARK_COMMAND, "check", file}).status, 0);
}

// The scan comes once the first few blocks are gone.
TEST_F(HeldMemory, InALocalVariableOfMainIsNamed) {
    EXPECT_NEAR(heldBy(scan("local"), "localShop.orders"), kOrdersBytes, 10'000);
}

TEST_F(HeldMemory, InALocalVariableIsStillNamedAfterAScanOnRequest) {
    ChildProcess program(profiled({TIDEMARK_SCAN_HOLDERS, "local, waiting"}), variables());
    const int pid = static_cast<int>(figureIn(program.awaitOutput("\n"), "pid"));
    const Json live = Json::parse(
        run({TIDEMARK_COMMAND, "scan", std::to_string(pid), "--json"}, variables()).out);
    EXPECT_EQ(heldBy(live, "localShop.orders"), kOrdersBytes);
    program.sendLine();
    program.wait();
    EXPECT_NEAR(heldBy(reportOn(file), "localShop.orders"), kOrdersBytes, 10'000);
}

TEST_F(HeldMemory, WhatAChildLosesIsToldOfAndCanBeChecked) {
    scan("leaky child");
    EXPECT_THAT(outcome.err, ::testing::ContainsRegex("the child .*: 64 B lost in 2 blocks"));
    EXPECT_THAT(run({TIDEMARK_COMMAND, "check", file}).out,
                HasSubstr("Check: FAILED (leaks) in 1 of 2 processes"));
}

TEST_F(HeldMemory, OfAnEarlierPhaseIsNotTakenForThatOfTheEnd) {
    const Json answers = scan("phases");
    EXPECT_EQ(answers["holders"][0]["bytes"], 100'000);
    EXPECT_EQ(heldBy(answers, "destroyedShop.catalogue"), 100'000U);
}

TEST_F(HeldMemory, InAChildIsNamedThroughItsParentsBlocks) {
    scan("child");
    const Json child = onlyChild();
    EXPECT_EQ(child["leaked_bytes"], 0);
    EXPECT_EQ(heldBy(child, "shop->orders"), kOrdersBytes);
}

TEST_F(HeldMemory, ThroughUnusualPointersIsNotLost) {
    for (const char* const way : {"unusual", "coroutine"})
        EXPECT_EQ(scan(way)["leaks"], Json::array()) << way;
}

TEST_F(HeldMemory, ThroughABlockThatSamplingLeftOutIsNotLost) {
    const Json answers = profile({TIDEMARK_SCAN_HOLDERS, "unsampled"}, {{"TIDEMARK_SAMPLE", "1M"}});
    EXPECT_EQ(answers["leaked_bytes"], 0);
    EXPECT_THAT(answers["scan"].dump(), HasSubstr("sampling"));
}

TEST_F(HeldMemory, ACycleIsLostAsACycle) {
    const Json answers = scan("cycle");
    EXPECT_THAT(outcome.err, HasSubstr("64 B lost in 2 blocks, most by loseACycle"));
    EXPECT_EQ(bytesWith(answers, "lost"), 32U);
    EXPECT_EQ(bytesWith(answers, "lost_indirectly"), 32U);
    for (const Json& leak : answers["leaks"]) EXPECT_EQ(leak["cycle"], true);
}

TEST_F(HeldMemory, StalePointersHideNoLeak) {
    EXPECT_EQ(scan("chunk")["leaked_bytes"], 5000);
    EXPECT_EQ(scan("thread")["leaked_bytes"], 3400);
    EXPECT_EQ(scan("mapping")["leaked_bytes"], 40960);
}

TEST_F(HeldMemory, ThatMayHaveBeenFreedUnseenIsNotCalledLost) {
    const Json answers = profile({TIDEMARK_SCAN_HOLDERS, "unhooked"});
    EXPECT_EQ(bytesWith(answers, "lost"), 0U);
    EXPECT_THAT(answers["scan"]["reason"].get<std::string>(),
                HasSubstr("calls the allocator's free"));
}

TEST_F(HeldMemory, ThatIsFreedPastThePreloadedFreeIsSeenToGo) {
    for (const char* const way : {"plug-in", "by name"}) {
        const Json answers = profile({TIDEMARK_SCAN_HOLDERS, way});
        EXPECT_EQ(answers["scan"]["done"], true) << way;
        EXPECT_EQ(answers["leaks"], Json::array()) << way;
    }
}

// tcmalloc drops a block of its own as it starts, which is not the program's leak either.
TEST_F(HeldMemory, ThroughAPointerToItsEndIsNotLost) {
    for (const char* const allocator : kAllocators)
        EXPECT_EQ(profile(withAllocator(allocator, {TIDEMARK_SCAN_HOLDERS, "ends"}))["leaks"],
                  Json::array())
            << allocator;
}

TEST_F(HeldMemory, ThatGrowsIsToldFromALeakThatGrows) {
    std::map<std::string, Json> byHolder;
    const Json answers = scan("growth");
    for (const Json& finding : answers["findings"]) byHolder[finding["held_by"]] = finding;
    EXPECT_THAT(byHolder["destroyedShop.orders"]["message"].get<std::string>(),
                HasSubstr("still held by destroyedShop.orders"));
    EXPECT_EQ(byHolder["destroyedShop.orders"]["lost_bytes"], 0);
    EXPECT_THAT(byHolder[""]["message"].get<std::string>(), HasSubstr("are lost"));
    EXPECT_EQ(byHolder[""]["lost_bytes"], 300 * 30'000);
}

}  // namespace
}  // namespace tidemark::testing
