// The CUDA hook under `tidemark run`: how it is found and loaded, and what the report then says.
#include <nlohmann/json.hpp>

#include "fixture.hpp"

namespace tidemark::testing {
namespace {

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

}  // namespace
}  // namespace tidemark::testing
