// The CUDA hook and headers, on the simulated machine, through the real client.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#ifdef TIDEMARK_COMMAND
#include <nlohmann/json.hpp>
#endif

#include "simulated/places.hpp"
#include "support/recorded.hpp"

namespace tidemark::testing {
namespace {

using namespace protocol;
using namespace ::testing;

constexpr std::uint64_t kTotal = 16384 * kMiB;
constexpr std::uint64_t kContext = 300 * kMiB;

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
std::vector<std::string> listed(const Blocks& blocks) {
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

std::vector<std::uint64_t> reserves(const Replay& replay, const std::string& pool) {
    std::vector<std::uint64_t> mebibytes;
    for (const Reservation& change : replay.timeline.reservations)
        if (change.pool == replay.pool(pool).id) mebibytes.push_back(change.bytes / kMiB);
    return mebibytes;
}

std::vector<std::pair<AccessKind, std::uint64_t>> accessed(const Replay& replay) {
    std::vector<std::pair<AccessKind, std::uint64_t>> starts;
    for (const Access& access : replay.timeline.accesses) {
        const Blocks& blocks = replay.live.contains(access.block) ? replay.live : replay.freed;
        EXPECT_NE(access.correlation, 0U);
        starts.emplace_back(access.kind, blocks.at(access.block).address);
    }
    return starts;
}

std::vector<std::string> namesOfWork(const Replay& replay) {
    std::vector<std::string> names;
    for (const GpuWork& work : replay.gpuWork) names.push_back(replay.texts.at(work.name));
    return names;
}

bool reachesTheApp(const Replay& replay, Id stack) {
    return std::ranges::any_of(replay.framesOf(stack), [&](const protocol::FrameDef& frame) {
        return frame.module != 0 &&
               replay.modules.at(frame.module).path.ends_with("tidemark-cuda-scenario");
    });
}

auto oneNotice(const std::string& part) {
    return ElementsAre(Field(&Notice::text, HasSubstr(part)));
}

const Variables kSharingCupti{{"SIMULATED_CUPTI_VERSION", "130300"},
                              {"SIMULATED_DRIVER_VERSION", "13030"}};

const std::vector<std::string> kEveryKind{"1 cuda:1 1 device",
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

TEST_F(Cuda, RecordsEveryKindAndKeepsLeaksWhenTheRuntimeEnds) {
    const Replay replay = simulate("everyKind");
    EXPECT_EQ(listed(replay.live), kEveryKind);
    for (const auto& [id, block] : replay.live) EXPECT_TRUE(reachesTheApp(replay, block.stack));
    const auto placeOf = [&](const char* pool) {
        return std::pair(replay.pool(pool).kind, replay.pool(pool).device);
    };
    EXPECT_EQ(placeOf("cuda:1"), std::pair(PoolKind::Device, 1));
    EXPECT_EQ(placeOf("cuda:1:async"), std::pair(PoolKind::Device, 1));
    EXPECT_EQ(placeOf("cuda:0:managed"), std::pair(PoolKind::Managed, 0));
    EXPECT_EQ(placeOf("cuda:pinned"), std::pair(PoolKind::Pinned, kHost));
    EXPECT_EQ(outcome.err, "");
}

TEST_F(Cuda, PairsEveryKindWithItsFree) {
    const Replay replay = simulate("everyKind", 1);
    EXPECT_EQ(listed(replay.freed), kEveryKind);
    EXPECT_THAT(replay.live, IsEmpty());
}

TEST_F(Cuda, AFailedFreeLeavesItsBlockAndADoubleFreeIsAnAnomaly) {
    anomalies = 1;
    const Replay replay = simulate("failingFrees");
    EXPECT_THAT(listed(replay.live), ElementsAre("1 cuda:0 1 device"));
    EXPECT_THAT(replay.timeline.anomalies, ElementsAre(Field(&Anomaly::address, at(2))));
}

TEST_F(Cuda, PairsAddressesThatPassBetweenThreads) {
    const Replay replay = simulate("threadsShareAddresses", 500);
    EXPECT_EQ(replay.allocations, 2000U);
    EXPECT_EQ(replay.frees, 2000U);
}

TEST_F(Cuda, PoolsShowWhatTheyReserve) {
    const Replay replay = simulate("poolKeepsMemory");
    // The first is the live block, before the driver has been asked.
    EXPECT_THAT(reserves(replay, "cuda:0:async"), ElementsAre(1, 32, 96, 48, 32, 200, 32, 8));
    const DeviceSnapshot& last = replay.timeline.snapshots.back();
    EXPECT_EQ(last.allocatedBytes, kMiB);
    EXPECT_EQ(last.reservedBytes, 8 * kMiB);
    EXPECT_EQ(last.totalBytes - last.freeBytes - last.recordedBytes, kContext);
}

TEST_F(Cuda, AnExpandableSegmentAndItsTensorsCountOnce) {
    const Replay replay = simulate("expandableSegment");
    EXPECT_EQ(replay.peakBytes, 60 * kMiB);
    EXPECT_EQ(replay.liveBytes, 40 * kMiB);
    EXPECT_EQ(replay.allocations, 3U);
}

TEST_F(Cuda, VirtualMemoryLastsUntilItsLastHandleAndMapping) {
    const Replay replay = simulate("virtualLifetimes");
    EXPECT_THAT(listed(replay.live),
                ElementsAre(StartsWith("2 cuda:1 2 "), StartsWith("- cuda:1 4 ")));
    EXPECT_EQ(replay.liveBytesByLabel().at("created, but not mapped"), 4 * kMiB);
}

TEST_F(Cuda, AContextTakesItsBlocksWithIt) {
    for (const int way : {0, 1, 2})
        EXPECT_THAT(listed(simulate("contextEnds", way).live),
                    ElementsAre("1 cuda:1 1 device", "4 cuda:0:async 1 stream-ordered on 7",
                                "2 cuda:0 2 device"));
}

TEST_F(Cuda, AFailedAllocationHasTheDriversFigures) {
    const Replay replay = simulate("outOfMemory");
    std::vector<std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t>> seen;
    for (const OutOfMemory& failure : replay.timeline.failures) {
        EXPECT_TRUE(reachesTheApp(replay, failure.stack));
        seen.emplace_back(replay.pools.at(failure.pool).name, failure.bytes / kMiB,
                          failure.deviceFreeBytes, failure.deviceTotalBytes);
    }
    constexpr std::uint64_t kLeft = kTotal - kContext - 1000 * kMiB;
    EXPECT_EQ(seen, (decltype(seen){{"cuda:1", 20001, kLeft, kTotal},
                                    {"cuda:1", 20002, kLeft, kTotal},
                                    {"cuda:1:async", 20003, kLeft, kTotal},
                                    {"cuda:1", 20004, kLeft, kTotal},
                                    {"cuda:pinned", 20005, 0, 0},
                                    {"cuda:1", 20006, kLeft, kTotal}}));
    EXPECT_EQ(replay.timeline.failures.at(0).liveBytes, 1000 * kMiB);
}

TEST_F(Cuda, SnapshotsComeAtTheStartMeanwhileAndAtTheEnd) {
    const Replay replay = simulate("snapshots");
    EXPECT_EQ(told("queriesWithNoContext"), 0U);
    std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
    for (const DeviceSnapshot& snapshot : replay.timeline.snapshots) {
        EXPECT_EQ(snapshot.device, 1);
        seen.emplace((snapshot.totalBytes - snapshot.freeBytes) / kMiB,
                     snapshot.recordedBytes / kMiB);
    }
    EXPECT_THAT(seen, IsSupersetOf({Pair(300, 0), Pair(400, 100), Pair(450, 150)}));
}

TEST_F(Cuda, AForkedChildLeavesCuptiAlone) {
    EXPECT_EQ(simulate("forks").live.size(), 2U);
    EXPECT_EQ(told("childStatus"), 0U);
}

class CudaInEachForm : public Cuda, public WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(Cuda, CudaInEachForm, Bool());

TEST_P(CudaInEachForm, WorkHasItsNamePlaceLaunchAndTheHostsClock) {
    const Replay replay = simulate("everyRecord", 0, GetParam() ? kSharingCupti : Variables{});
    ASSERT_THAT(namesOfWork(replay), ElementsAre("void scale<float>(float*, int)", "host to device",
                                                 "peer to peer", "memset", "f"));
    const GpuWork& kernel = replay.gpuWork[0];
    EXPECT_THAT(kernel.grid, FieldsAre(40, 5, 6));
    EXPECT_THAT(kernel.block, FieldsAre(128, 2, 3));
    EXPECT_EQ(std::tuple(kernel.kind, kernel.stream, kernel.duration),
              std::tuple(GpuWorkKind::Kernel, 21U, 1000));
    // The simulated kernel starts during its launch. The slack is for reading two clocks.
    constexpr Time kSlack = 1'000'000;
    EXPECT_GT(kernel.start, kernel.launch.time - kSlack);
    EXPECT_LT(kernel.start, replay.timeline.marks.at(0).time + kSlack);
    for (const unsigned index : {1, 2, 3}) {
        const GpuWork& work = replay.gpuWork[index];
        EXPECT_EQ(work.kind, index == 3 ? GpuWorkKind::Memset : GpuWorkKind::Copy);
        EXPECT_EQ(std::tuple(work.bytes, work.stream, work.duration),
                  std::tuple(100 * index, 22U, 2000));
    }
    for (const GpuWork& work : replay.gpuWork) {
        EXPECT_EQ(work.device, 1);
        EXPECT_EQ(replay.texts.at(work.launch.zone), "step");
        EXPECT_TRUE(reachesTheApp(replay, work.launch.stack));
    }
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 0U);
}

TEST_F(Cuda, CountsDroppedAndUnfinishedRecords) {
    EXPECT_EQ(simulate("losesRecords").timeline.info.droppedGpuRecords, 7U);
    const Replay robbed = simulate("anotherProfilerTakesRecords");
    EXPECT_EQ(robbed.timeline.info.droppedGpuRecords, 3U);
    EXPECT_THAT(robbed.timeline.notices, oneNotice("another profiler"));
}

TEST_F(Cuda, FindsPointersAmongAKernelsArguments) {
    const Replay replay = simulate("kernelArguments");
    decltype(accessed(replay)) expected;
    for (int slot = 1; slot <= 7; ++slot) expected.emplace_back(AccessKind::Possible, at(slot));
    ASSERT_EQ(accessed(replay), expected);
    for (std::size_t index = 0; index < expected.size(); ++index)
        EXPECT_EQ(replay.timeline.accesses[index].correlation,
                  replay.gpuWork.at(index).correlation);
}

TEST_F(Cuda, CopiesReadTheirSourceAndWriteTheirTarget) {
    const auto all = accessed(simulate("copies"));
    EXPECT_EQ(std::ranges::count(all, std::pair(AccessKind::Read, at(1))), 10);
    EXPECT_EQ(std::ranges::count(all, std::pair(AccessKind::Write, at(2))), 11);
    EXPECT_EQ(all.size(), 21U);
}

TEST_F(Cuda, CapturedCallsDoNothingYet) {
    const Replay replay = simulate("capturesOnly");
    EXPECT_EQ(replay.liveBytesByLabel(),
              (BytesByLabel{{"", 2 * kMiB}, {"kept for a CUDA graph", kMiB}}));
    EXPECT_THAT(replay.timeline.accesses, IsEmpty());
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 0U);
}

TEST_F(Cuda, ACaptureLabelsOnlyItsOwnContextAndEndsInAnyWay) {
    for (const int way : {0, 1, 2}) {
        const Replay replay = simulate("capturesEndOddly", way);
        std::vector<std::uint64_t> labelled;
        for (const Blocks* blocks : {&replay.live, &replay.freed})
            for (const auto& [id, block] : *blocks)
                if (!block.label.empty()) labelled.push_back(block.address);
        EXPECT_THAT(labelled, ElementsAre(at(2))) << way;
    }
}

TEST_F(Cuda, EachLaunchOfAGraphAllocatesUsesAndFrees) {
    const Replay replay = simulate("graphs");
    const std::string scratch = "2 cuda:0:graph 20 graph on 21";
    const std::string result = "3 cuda:0:graph 10 graph on 21";
    EXPECT_THAT(listed(replay.freed), ElementsAre(scratch, result, scratch, result));
    EXPECT_THAT(listed(replay.live), ElementsAre("1 cuda:0 1 device"));
    EXPECT_THAT(accessed(replay),
                ElementsAre(Pair(AccessKind::Possible, at(2)), Pair(AccessKind::Read, at(1)),
                            Pair(AccessKind::Write, at(3)), Pair(AccessKind::Write, at(1))));
    EXPECT_EQ(std::ranges::max(reserves(replay, "cuda:0:graph")), 32U);
    EXPECT_EQ(reserves(replay, "cuda:0:graph").back(), 0U);
    EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::bytes, 30 * kMiB)));
    EXPECT_THAT(replay.timeline.notices, oneNotice("a node that could not be identified"));
    ASSERT_EQ(replay.gpuWork.size(), 2U);
    EXPECT_EQ(replay.texts.at(replay.gpuWork[1].launch.zone), "replay");
}

TEST_F(Cuda, ACaptureSpreadsThroughEvents) {
    const Replay replay = simulate("captureSpreads");
    const auto uses = [](int slot) { return std::pair(AccessKind::Possible, at(slot)); };
    const std::pair fills(AccessKind::Write, at(9));
    EXPECT_THAT(accessed(replay), ElementsAre(uses(1), uses(2), uses(3), uses(4), uses(5), fills,
                                              uses(3), uses(4), uses(5), fills, uses(6)));
    const std::string scratch = "9 cuda:0:graph 9 graph on 21";
    EXPECT_THAT(listed(replay.freed), ElementsAre(scratch, scratch));
    EXPECT_EQ(replay.gpuWork.size(), 3U);
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 0U);
}

TEST_F(Cuda, FollowsNodesThatAreChangedRemovedOrCloned) {
    const Replay replay = simulate("graphsChange");
    decltype(accessed(replay)) expected;
    for (int slot = 1; slot <= 5; ++slot) expected.emplace_back(AccessKind::Possible, at(slot));
    EXPECT_EQ(accessed(replay), expected);
    EXPECT_THAT(replay.timeline.notices, IsEmpty());
}

// Every other test relies on this to show that the hook commits none of them.
TEST_F(Cuda, TheSimulatedMachineFailsCallsInCallbacksAndStrictFlushes) {
    for (const int offence : {0, 1, 2, 3, 4}) {
        outcome = run({TIDEMARK_CUDA_SCENARIO, "carelessProfiler", std::to_string(offence)},
                      variables({{"TIDEMARK_CUDA", "0"}}));
        EXPECT_EQ(outcome.status, 70) << offence;
        EXPECT_THAT(outcome.err, HasSubstr(offence == 4 ? "a flush outside relaxed capture mode"
                                                        : "a driver call from a callback"));
    }
}

// If the hook waited for each of the kernels, this would take eight minutes.
TEST_F(Cuda, ADriverThatIsLockedDuringCallbacksCostsOnlyFirstLaunches) {
    const Replay replay = simulate("launchesTwice", 1000, {{"SIMULATED_LOCKED_CALLBACKS", "1"}});
    EXPECT_EQ(replay.gpuWork.size(), 2000U);
    EXPECT_EQ(std::ranges::count(accessed(replay), std::pair(AccessKind::Possible, at(2))), 1000);
    EXPECT_THAT(replay.timeline.notices, oneNotice("for their first launches"));
    EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::deviceTotalBytes, 0)));
    EXPECT_THAT(replay.timeline.snapshots, Not(IsEmpty()));
    EXPECT_EQ(replay.live.size(), 2U);
}

TEST_F(Cuda, AQueryThatHangsLetsTheAppEndAndCountsWhatIsMissing) {
    const Replay replay = simulate("driverHangs");
    EXPECT_EQ(replay.live.size(), 2U);
    EXPECT_EQ(replay.gpuWork.size(), 1U);
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 3U);
    EXPECT_THAT(replay.timeline.notices, oneNotice("did not answer at exit"));
}

TEST_F(Cuda, AsksForCorrelationIdsIfLaunchesHaveNone) {
    const Replay replay = simulate("launchesTwice", 1, {{"SIMULATED_LAZY_CORRELATION", "1"}});
    ASSERT_EQ(replay.gpuWork.size(), 2U);
    EXPECT_EQ(replay.gpuWork[0].correlation, 0U);
    EXPECT_TRUE(reachesTheApp(replay, replay.gpuWork[1].launch.stack));
}

TEST_F(Cuda, SharesCuptiWithAProfilerThatComesBeforeOrAfter) {
    for (const int first : {0, 1}) {
        const Replay replay = simulate("sharesCupti", first, kSharingCupti);
        EXPECT_EQ(outcome.out, "result=0\ncalls=6\nkernels=3\n");
        EXPECT_THAT(namesOfWork(replay), ElementsAre("kernel", "kernel", "kernel"));
        EXPECT_EQ(accessed(replay).size(), 3U);
        EXPECT_THAT(replay.timeline.notices, IsEmpty());
    }
    EXPECT_EQ(simulate("losesRecords", 0, kSharingCupti).timeline.info.droppedGpuRecords, 7U);
}

TEST_F(Cuda, AProfilerThatDoesNotShareIsNamedOrRefused) {
    EXPECT_THAT(simulate("keepsCuptiToItself", 0, kSharingCupti).timeline.notices,
                oneNotice("does not share it: CUPTI for Other"));
    EXPECT_EQ(simulate("profilerOfTheFirstForm", 0, kSharingCupti).gpuWork.size(), 3U);
    EXPECT_EQ(outcome.out, "result=39\nbuffers=39\n");
}

TEST_F(Cuda, SubscribesAloneWhereSharingIsNotOffered) {
    for (Variables chosen : std::vector<Variables>{{{"SIMULATED_CUPTI_VERSION", "130200"}},
                                                   {{"SIMULATED_DRIVER_VERSION", "13020"}},
                                                   {{"SIMULATED_SUBSCRIBE_V2", "27"}}}) {
        chosen.insert(kSharingCupti.begin(), kSharingCupti.end());
        EXPECT_EQ(simulate("oneKernel", 0, chosen).gpuWork.size(), 1U);
    }
}

TEST_F(Cuda, NamesWhatKeepsItFromRecording) {
    struct Case {
        Variables chosen;
        std::string cause;
        std::size_t blocks;
    };
    for (const auto& [chosen, cause, blocks] :
         std::vector<Case>{{{{"SIMULATED_SUBSCRIBE", "39"}}, "CUPTI is in use", 0},
                           {{{"SIMULATED_SUBSCRIBE", "999"}}, "CUPTI_ERROR_UNKNOWN (999)", 0},
                           {{{"TIDEMARK_CUPTI", folder / "none.so"}}, "cannot be loaded", 0},
                           {{{"TIDEMARK_CUPTI", "libm.so.6"}}, "this version of CUPTI lacks", 0},
                           {{{"SIMULATED_CUPTI_VERSION", "17"}}, "API version 17", 1},
                           {{{"SIMULATED_CUPTI_VERSION", "140000"}}, "API version 140000", 1},
                           {{{"SIMULATED_ENABLE", "35"}}, "INSUFFICIENT_PRIVILEGES", 1}}) {
        const Replay replay = simulate("oneKernel", 0, chosen);
        EXPECT_THAT(replay.timeline.notices, oneNotice(cause));
        EXPECT_EQ(replay.live.size(), blocks) << cause;
        EXPECT_THAT(replay.gpuWork, IsEmpty());
    }
    const std::vector<protocol::Notice> stopped = simulate("cuptiFails").timeline.notices;
    ASSERT_THAT(stopped, oneNotice("CUPTI_ERROR_OUT_OF_MEMORY"));
    EXPECT_EQ(stopped[0].kind, protocol::NoticeKind::Missed);
}

TEST_F(Cuda, ReadsTheRecordsOfCuda12Too) {
    for (const char* const version : {"18", "28"})
        EXPECT_EQ(simulate("oneKernel", 0, {{"SIMULATED_CUPTI_VERSION", version}}).gpuWork.size(),
                  1U);
}

TEST_F(Cuda, CanBeTurnedDownOrOff) {
    const Replay memory = simulate("oneKernel", 0, {{"TIDEMARK_CUDA", "memory"}});
    EXPECT_EQ(memory.live.size(), 1U);
    EXPECT_THAT(memory.gpuWork, IsEmpty());
    const Replay off = simulate("oneKernel", 0, {{"TIDEMARK_CUDA", "0"}});
    EXPECT_THAT(off.live, IsEmpty());
    EXPECT_THAT(off.timeline.notices, IsEmpty());
}

TEST_F(Cuda, TurnedDownAGraphAllocatesAndUsesNothing) {
    const Replay whole = simulate("graphs");
    const Replay memory = simulate("graphs", 0, {{"TIDEMARK_CUDA", "memory"}});
    EXPECT_EQ(listed(memory.freed), listed(whole.freed));
    EXPECT_THAT(memory.timeline.accesses, IsEmpty());
    EXPECT_THAT(memory.timeline.notices, IsEmpty());
}

TEST_F(Cuda, TheWrappersCountOnceWithCuptiOrWithout) {
    for (const std::string cupti : {"1", "0", "memory"}) {
        SCOPED_TRACE(cupti);
        const Replay replay =
            simulate("wrappers", 0, {{"TIDEMARK_CUDA", cupti}, {"SIMULATED_NO_WAITING", "1"}});
        EXPECT_THAT(listed(replay.live), ElementsAre("- cuda:0 3 device"));
        EXPECT_THAT(listed(replay.freed), ElementsAre("- cuda:1 1 device"));
        EXPECT_EQ(replay.liveBytesByLabel(), (BytesByLabel{{"weights", 3 * kMiB}}));
        EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::deviceFreeBytes,
                                                                kTotal - kContext - 3 * kMiB)));
        EXPECT_EQ(outcome.out, "result=2\nlastError=2\nerrorAfterScopes=0\n");

        const std::string name = cupti == "1" ? "spin(char*, long)" : "timed";
        ASSERT_THAT(namesOfWork(replay), ElementsAre(name, name));
        for (const GpuWork& work : replay.gpuWork) {
            EXPECT_EQ(work.stream, 13U);
            EXPECT_EQ(replay.texts.at(work.launch.zone), "timed");
            EXPECT_GT(work.start, replay.timeline.marks.at(0).time - 1'000'000);
        }
        EXPECT_GT(replay.gpuWork[0].duration, 29'990'000);
        EXPECT_GT(replay.gpuWork[1].duration, 19'990'000);
        EXPECT_GT(replay.gpuWork[1].start - replay.gpuWork[0].start, 29'990'000);
    }
}

TEST_F(Cuda, TimedScopesBearErrorsCapturesAndResets) {
    const Replay replay =
        simulate("scopesInTrouble", 0, {{"TIDEMARK_CUDA", "0"}, {"SIMULATED_NO_WAITING", "1"}});
    EXPECT_EQ(told("launchError"), 1U);
    EXPECT_THAT(namesOfWork(replay), ElementsAre("beside a capture", "after a reset"));
    EXPECT_EQ(replay.timeline.info.droppedGpuRecords, 3U);
}

TEST_F(Cuda, TheResourceAdaptorNestsInTheDriversBlock) {
    const Replay replay = simulate("resourceAdaptor");
    EXPECT_EQ(replay.pool("rmm").parent, replay.pool("cuda:1").id);
    EXPECT_EQ(replay.liveBytes, 8 * kMiB);
    EXPECT_EQ(replay.freed.size(), 2U);
    EXPECT_THAT(replay.live, ElementsAre(_, Pair(_, Field(&Replay::Block::size, 2 * kMiB))));
    EXPECT_THAT(replay.timeline.failures, ElementsAre(Field(&OutOfMemory::bytes, 5 * kMiB)));
    EXPECT_EQ(told("thrown"), 1U);
}

// It also stands for a child that has inherited the variable, and has no client.
TEST_F(Cuda, WithoutTidemarkTheMacrosAreThePlainCallsAndTheHookDoesNothing) {
    const Variables inherited = variables({{"CUDA_INJECTION64_PATH", TIDEMARK_CUDA_HOOK}});
    outcome = run({TIDEMARK_CUDA_SCENARIO "-off", "wrappers"}, inherited);
    EXPECT_EQ(outcome.out + outcome.err, "result=2\nlastError=2\nerrorAfterScopes=0\n");
    EXPECT_EQ(run({TIDEMARK_CUDA_SCENARIO "-off", "resourceAdaptor"}, inherited).out, "thrown=1\n");
    EXPECT_FALSE(std::filesystem::exists(file));
}

#ifdef TIDEMARK_COMMAND
TEST_F(Cuda, IsRecordedUnderRunWithoutTheHooksOwnMemory) {
    launcher = {TIDEMARK_COMMAND, "run", "-o", file, "--"};
    EXPECT_EQ(listed(simulate("everyKind").live), kEveryKind);
    const Replay replay = simulate("everyRecord");
    EXPECT_EQ(replay.gpuWork.size(), 5U);
    for (const Blocks* blocks : {&replay.live, &replay.freed})
        for (const auto& [id, block] : *blocks)
            for (const protocol::FrameDef& frame : replay.framesOf(block.stack))
                EXPECT_TRUE(frame.module == 0 ||
                            !replay.modules.at(frame.module).path.ends_with("-cuda.so"))
                    << block.pool << ' ' << block.size;
}

TEST_F(Cuda, PinnedMemoryCountsOnceAndTheDriversOwnIsNoLeak) {
    launcher = {TIDEMARK_COMMAND, "run", "-o", file, "--"};
    // The driver keeps state as it starts, on its thread and for the context. So does CUPTI, whose
    // start is the hook's own doing and is left out.
    constexpr std::uint64_t kKept = 5 * kHostStateBytes;
    constexpr std::uint64_t kSmallBlocks = kMiB / 2;  // of the C++ runtime and the simulation
    for (const std::uint64_t first : {kMiB / 16, 8 * kMiB, 95 * kMiB, 96 * kMiB, 256 * kMiB}) {
        SCOPED_TRACE(first);
        simulate("pinnedBlocks", first / 1024);
        const auto report =
            nlohmann::json::parse(run({TIDEMARK_COMMAND, "report", "--json", file}).out);
        const std::uint64_t chunks = (first + kPinnedChunkBytes - 1) / kPinnedChunkBytes;
        const std::uint64_t mapped = chunks * kPinnedChunkBytes + 132 * kMiB + kKept;
        EXPECT_THAT(report["total"]["peak_bytes"].get<std::uint64_t>(),
                    AllOf(Ge(mapped), Lt(mapped + kSmallBlocks)));
        std::vector<std::pair<std::string, std::uint64_t>> leaks;
        for (const auto& leak : report["leaks"]) leaks.emplace_back(leak["pool"], leak["bytes"]);
        EXPECT_THAT(leaks, ElementsAre(Pair("cuda:pinned", 4 * kMiB)));
    }
}

TEST_F(Cuda, AnInjectionPathThatNamesNoLibraryLeavesRecordingOn) {
    const std::vector<std::string> underRun{TIDEMARK_COMMAND, "run", "-o", file, "--"};
    const std::string app = TIDEMARK_CUDA_SCENARIO "-off";
    for (const std::string value : {"none", "", "0", "/dev/null", "/tmp", "/nowhere/libtool.so"}) {
        SCOPED_TRACE(value);
        const Variables chosen{{"CUDA_INJECTION64_PATH", value}};
        const Replay linked = simulate("oneKernel", 0, chosen);
        EXPECT_EQ(linked.gpuWork.size(), 1U);
        EXPECT_THAT(linked.timeline.notices, IsEmpty());
        // The second is a job script that sets the variable itself.
        for (const std::string& script : {std::string(), "CUDA_INJECTION64_PATH=" + value}) {
            std::vector<std::string> command = underRun;
            command.insert(command.end(),
                           {"env", script.empty() ? "A=1" : script, app, "wrappers"});
            Variables all = script.empty() ? chosen : Variables{};
            all["TIDEMARK_CUPTI"] = TIDEMARK_SIMULATED_CUPTI;
            outcome = run(command, variables(all));
            EXPECT_EQ(Replay(readFile(file)).gpuWork.size(), 2U) << script;
            EXPECT_THAT(outcome.err, Not(HasSubstr("INJECTION"))) << script;
        }
    }
}

TEST_F(Cuda, OnlyAPlaceholderGivesWayToTheHooks) {
    const auto seen = [&](const std::string& variable, const std::string& value, Variables chosen) {
        chosen[variable] = value;
        std::string linked = run({TIDEMARK_CUDA_SCENARIO, "injectionPaths"}, variables(chosen)).out;
        const std::string echo = "echo $CUDA_INJECTION64_PATH; echo $NVTX_INJECTION64_PATH";
        EXPECT_EQ(
            run({TIDEMARK_COMMAND, "run", "-o", file, "--", "sh", "-c", echo}, variables(chosen))
                .out,
            linked);
        return linked;
    };
    const std::string cuda = std::filesystem::canonical(TIDEMARK_CUDA_HOOK).string() + "\n";
    const std::string nvtx = std::filesystem::canonical(TIDEMARK_NVTX_HOOK).string() + "\n";
    for (const char* const value : {"none", "", "/nowhere/libtool.so"})
        EXPECT_EQ(seen("NVTX_INJECTION64_PATH", value, {}), cuda + nvtx);
    for (const std::string tool :
         {"libtool.so.2", "./libtool.so", "/opt/$LIB/tool.so", TIDEMARK_SIMULATED_CUPTI}) {
        EXPECT_EQ(seen("CUDA_INJECTION64_PATH", tool, {}), (tool + "\n").append(nvtx));
        EXPECT_EQ(seen("NVTX_INJECTION64_PATH", tool, {}), (cuda + tool).append("\n"));
    }
    EXPECT_EQ(seen("CUDA_INJECTION64_PATH", "none", {{"TIDEMARK_CUDA", "0"}}), "none\n" + nvtx);
    EXPECT_EQ(seen("NVTX_INJECTION64_PATH", "none", {{"TIDEMARK_NVTX", "0"}}), cuda + "none\n");
}

TEST_F(Cuda, TheRemainderHasNeitherIdleReservesNorManagedBlocks) {
    simulate("poolKeepsMemory");
    const std::string report = run({TIDEMARK_COMMAND, "report", file}).out;
    EXPECT_THAT(report, ContainsRegex("7.00 MiB[^\n]*unused in cuda:0:async"));
    EXPECT_THAT(report, ContainsRegex(" 300 MiB[^\n]*Context, libraries"));
}

TEST_F(Cuda, LooksForCuptiIfTheAppHasNone) {
    const auto profile = [&](Variables chosen) {
        const std::string app = TIDEMARK_CUDA_SCENARIO "-off";
        run({TIDEMARK_COMMAND, "run", "-o", file, "--", app, "wrappers"},
            variables(std::move(chosen)));
        return Replay(readFile(file));
    };
    std::filesystem::create_symlink(TIDEMARK_SIMULATED_CUPTI, folder / "libcupti.so.13");
    EXPECT_EQ(profile({{"LD_LIBRARY_PATH", folder / ""}}).gpuWork.size(), 2U);
    // Any library stands for an extension module of Python.
    const std::filesystem::path packages = folder / "site-packages";
    std::filesystem::create_directories(packages / "nvidia/cu13/lib");
    std::filesystem::create_symlink(TIDEMARK_SIMULATED_CUPTI,
                                    packages / "nvidia/cu13/lib/libcupti.so.13");
    std::filesystem::create_symlink(TIDEMARK_NVTX_HOOK, packages / "module.so");
    EXPECT_EQ(profile({{"LD_PRELOAD", packages / "module.so"}}).gpuWork.size(), 2U);
    EXPECT_THAT(profile({{"SIMULATED_DRIVER_VERSION", "11080"}}).timeline.notices,
                oneNotice("not found"));
    // This finds the real one, which has every function, but cannot attach to this driver.
    EXPECT_THAT(profile({}).timeline.notices, oneNotice("CUPTI gave CUPTI_ERROR_"));
}

TEST_F(Cuda, TheHooksExportOnlyTheirOwnAndNeedOnlyLibc) {
    for (const char* const hook : {TIDEMARK_CUDA_HOOK, TIDEMARK_NVTX_HOOK}) {
        const auto linesOf = [&](const std::string& script) {
            return run({"/bin/sh", "-c", script, hook}).out;
        };
        EXPECT_THAT(linesOf("nm -Dj --defined-only \"$0\""),
                    MatchesRegex("((InitializeInjection|tidemark_cuda_)[A-Za-z0-9_]*\n)+"));
        EXPECT_THAT(linesOf("objdump -p \"$0\" | awk '/NEEDED/ { print $2 }'"),
                    MatchesRegex("((libc|libm|ld-linux)[-.][^\n]*\n)+"));
    }
}

// Built by nvcc with the real runtime.
TEST_F(Cuda, TheExampleSaysThatThereIsNoDriver) {
    if (std::filesystem::exists("/dev/nvidiactl") || std::filesystem::exists("/dev/dxg"))
        GTEST_SKIP() << "This machine has a driver: ./dev gpu-test checks it";
    for (const auto& command : std::vector<std::vector<std::string>>{
             {TIDEMARK_CUDA_EXAMPLE},
             {TIDEMARK_COMMAND, "run", "-o", file, "--", TIDEMARK_CUDA_EXAMPLE}}) {
        EXPECT_EQ(run(command, variables()).status, 1);
        EXPECT_THAT(
            Replay(readFile(file)).timeline.notices,
            AllOf(Not(IsEmpty()), Each(Field(&Notice::text, HasSubstr("no NVIDIA driver")))));
    }
}
#endif

}  // namespace
}  // namespace tidemark::testing
