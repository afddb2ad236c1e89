// Programs that call their allocator past the preloaded malloc. Each counts what it holds itself.
#include <fstream>

#include "../scan/scanning.hpp"

namespace tidemark::testing {
namespace {

std::string built(const std::string& name) { return TIDEMARK_HOOKS_APPS "/" + name; }

class HookedAllocators : public Scanning {
protected:
    std::uint64_t printed(const std::string& name) const {
        return static_cast<std::uint64_t>(figureIn(outcome.out, name));
    }

    void expectHeldAndOneLost(const Json& answers) const {
        EXPECT_GT(printed("held"), 10'000U);
        EXPECT_EQ(heldBy(answers, "held"), printed("held"));
        EXPECT_EQ(answers["leaked_bytes"], 7777) << answers["leaks"].dump(1);
        EXPECT_EQ(answers["scan"]["doubt"], "");
        EXPECT_EQ(peakOf(answers, "mmap"), 0U);
    }

    // Debian's jemalloc needs more room for thread-local variables than the loader keeps spare.
    Json profilePlugIn(const std::string& manner, const std::string& name, const std::string& way) {
        return profile({built("plug_in_host"), manner, built(name), way},
                       {{"GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192"}});
    }

    static std::uint64_t peakOf(const Json& answers, const std::string& name) {
        for (const Json& pool : answers["pools"])
            if (pool["name"] == name) return pool["peak_bytes"];
        return 0;
    }

    std::string strippedCopyOf(const std::string& name) const {
        EXPECT_EQ(run({"strip", "-o", folder / name, built(name)}).status, 0);
        return folder / name;
    }
};

class EachAllocator : public HookedAllocators, public ::testing::WithParamInterface<const char*> {};

TEST_P(EachAllocator, HasItsBlocksCountedOnceAndScanned) {
    const Json answers = profile({built(GetParam()), "threads"});
    expectHeldAndOneLost(answers);
    EXPECT_THAT(answers["leaks"][0]["stack"][0]["file"].get<std::string>(),
                HasSubstr("uses_allocator.cpp"));
}

TEST_P(EachAllocator, LeavesTheProgramItsOwnMemory) {
    const Json answers = profile({built(GetParam()), "mappings"});
    EXPECT_EQ(answers["leaks"], Json::array());
    // The mmap of a static tcmalloc comes before the preloaded one.
    if (GetParam() == std::string("static_tcmalloc")) return;
    EXPECT_EQ(peakOf(answers, "mmap"), 8192U);
    EXPECT_EQ(heldBy(answers, "kept"), 8192U + 1000 + 2000 + 3000);
}

TEST_P(EachAllocator, LetsTheProgramUseAllOfABlock) {
    const Json answers = profile({built(GetParam()), "slack"});
    EXPECT_EQ(heldBy(answers, "kept"), 1030U + 500);
}

INSTANTIATE_TEST_SUITE_P(Linked, EachAllocator,
                         ::testing::Values("shared_jemalloc", "static_jemalloc",
                                           "prefixed_jemalloc", "shared_tcmalloc",
                                           "static_tcmalloc", "shared_mimalloc"),
                         [](const auto& test) { return test.param; });

TEST_F(HookedAllocators, LetNewCallItsHandlerAndThrow) {
    for (const char* const program : {"shared_jemalloc", "static_jemalloc", "static_tcmalloc"}) {
        const Json answers = profile({built(program), "exception"});
        EXPECT_EQ(answers["leaks"], Json::array()) << program;
        EXPECT_EQ(heldBy(answers, "kept"), 3333U) << program;
    }
}

TEST_F(HookedAllocators, IncludeAJemallocThatIsInlined) {
    expectHeldAndOneLost(profile({built("inlined_jemalloc"), "threads"}));
}

TEST_F(HookedAllocators, StayHookedInAForkedChild) {
    profile({built("prefixed_jemalloc"), "child"});
    const Json child = onlyChild();
    EXPECT_EQ(heldBy(child, "held"), printed("held"));
    EXPECT_EQ(child["leaked_bytes"], 7777);
}

TEST_F(HookedAllocators, AreSampled) {
    for (const Words& command : {Words{built("prefixed_jemalloc"), "large"},
                                 {built("shared_mimalloc"), "large"},
                                 {built("plug_in_host"), "deep", built("glibc.so"), "large"}}) {
        const Json answers = profile(command, {{"TIDEMARK_SAMPLE", "512K"}});
        EXPECT_NEAR(peakOf(answers, "malloc"), 20e6, 1.5e6) << command[0];
    }
}

TEST_F(HookedAllocators, FreeAllBlocksOfADestroyedHeap) {
    for (const Words& command : {Words{built("shared_mimalloc"), "heaps"},
                                 {built("plug_in_host"), "plain", built("mimalloc.so"), "heaps"}}) {
        const Json answers = profile(command);
        EXPECT_EQ(answers["leaks"], Json::array());
        EXPECT_EQ(answers["reachable_bytes"], sizeof "twelve bytes");
    }
}

TEST_F(HookedAllocators, MayMakeBlocksOfTheProgramsMapping) {
    const Json answers = profile({built("shared_mimalloc"), "arena"});
    EXPECT_EQ(answers["scan"]["done"], true);
    EXPECT_EQ(answers["leaks"], Json::array());
}

TEST_F(HookedAllocators, AreFoundInPlugIns) {
    for (const char* const plugIn : {"prefixed.so", "mimalloc.so"})
        expectHeldAndOneLost(profilePlugIn("plain", plugIn, "threads"));
}

TEST_F(HookedAllocators, AreHookedAgainInAPlugInThatIsOpenedAgain) {
    const Json answers = profilePlugIn("again", "prefixed.so", "brief");
    EXPECT_EQ(printed("closed"), 1U);
    EXPECT_EQ(answers["pools"][0]["allocated_bytes"].get<std::uint64_t>() / 4'000'000, 40U);
    EXPECT_EQ(answers["leaks"], Json::array());
}

TEST_F(HookedAllocators, IncludeGlibcForADeeplyBoundPlugInWhileThreadsAllocate) {
    for (const char* const allocator : {"", "libjemalloc.so.2"})
        expectHeldAndOneLost(profile(withAllocator(
            allocator, {built("plug_in_host"), "deep", built("glibc.so"), "random"})));
}

TEST_F(HookedAllocators, ThatAreInUseAlreadyGiveNoAnomaliesOrFalseLeaks) {
    const Json answers = profilePlugIn("plain", "unannounced.so", "random");
    EXPECT_NEAR(heldBy(answers, "held"), printed("held"), 500);
    EXPECT_LE(answers["leaked_bytes"], 7777);
    EXPECT_EQ(peakOf(answers, "mmap"), 0U);
}

TEST_F(HookedAllocators, AreFoundThroughADebugFile) {
    const std::string program = strippedCopyOf("prefixed_jemalloc");
    std::filesystem::copy_file(built("prefixed_jemalloc"), folder / "symbols.debug");
    ASSERT_EQ(run({"objcopy", "--add-gnu-debuglink", folder / "symbols.debug", program}).status, 0);
    expectHeldAndOneLost(profile({program, "random"}));
}

TEST_F(HookedAllocators, ThatAreStrippedAreNamedAndNeverLeakAndFailTheGate) {
    for (const std::string name : {"prefixed_jemalloc", "static_jemalloc"})
        for (const bool scans : {true, false}) {
            Words command = profiled({strippedCopyOf(name), "large"});
            if (!scans) command.insert(command.begin() + 2, "--no-scan");
            const Outcome ran = run(command, variables());
            EXPECT_EQ(ran.status, 0);
            EXPECT_THAT(ran.err, HasSubstr("The blocks of jemalloc in " + name + " were not"));
            const Json answers = reportOn(file);
            EXPECT_GT(peakOf(answers, "mmap"), 0U);
            EXPECT_EQ(answers["leaks"], Json::array());
            const Outcome checked = run({TIDEMARK_COMMAND, "check", file});
            EXPECT_EQ(checked.status, 1);
            EXPECT_THAT(checked.out, HasSubstr("The blocks of jemalloc in " + name));
        }
}

TEST_F(HookedAllocators, ThatAreStrippedButNeverUsedAreNotMentioned) {
    std::ofstream(folder / "unused.c")
        << "#include <pthread.h>\n#include <sys/mman.h>\n"
           "const char* text = \"<jemalloc>: Error in munmap\";\n"
           "int main(int count, char** words) {\n"
           "    return count > 1 && madvise(0, 0, 0) + pthread_key_create((void*)words, 0); }\n";
    ASSERT_EQ(run({"cc", "-s", folder / "unused.c", "-o", folder / "unused"}).status, 0);
    profile({folder / "unused"});
    EXPECT_EQ(run({TIDEMARK_COMMAND, "check", file}).status, 0);
}

}  // namespace
}  // namespace tidemark::testing
