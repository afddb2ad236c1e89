// Memory limits and OOM kills: on made-up trees of the kernel's files, and in a real control group.
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "running.hpp"
#include "server/host/run/oom_watch.hpp"

namespace tidemark::testing {
namespace {

using server::MemoryGroup;

class KernelFiles : public ::testing::Test {
protected:
    static constexpr const char* kBothVersions =
        "36 27 0:32 / /sys/fs/cgroup rw - tmpfs tmpfs rw\n"
        "37 36 0:33 / /sys/fs/cgroup/cpu rw shared:7 - cgroup cgroup rw,cpu\n"
        "40 36 0:36 / /mnt/my\\040groups rw shared:9 master:1 - cgroup none rw,cpuset,memory\n"
        "46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
    static constexpr const char* kVersion2 =
        "30 24 0:26 / /cg rw - cgroup2 cgroup2 rw,nsdelegate\n";

    void write(const std::string& path, const std::string& text) const {
        std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
        std::ofstream(root + path) << text;
    }
    MemoryGroup group(const std::string& membership) const { return MemoryGroup(membership, root); }

    void start(server::OomWatch& watch, std::uint32_t pid, const std::string& path) const {
        write("/proc/" + std::to_string(pid) + "/cgroup", "0::" + path + "\n");
        write("/proc/" + std::to_string(pid) + "/status",
              "Name:\tapp\nShdPnd:\t0000000000000000\n");
        watch.watch(pid);
    }
    void setKills(const std::string& path, int kills) const {
        write("/cg" + path + "/memory.events", "oom 9\noom_kill " + std::to_string(kills) + "\n");
    }

    ScratchFolder scratch;
    std::string root = scratch / "root";
};

TEST_F(KernelFiles, Version1GoesBeforeVersion2AndCountsTheGroupsAbove) {
    write("/proc/self/mountinfo", kBothVersions);
    write("/sys/fs/cgroup/unified/memory.max", "1\n");
    const std::string folder = "/mnt/my groups/jobs/a:b/";
    const std::string membership = "5:cpu:/\n4:cpuset,memory:/jobs/a:b\n0::/";
    write(folder + "memory.limit_in_bytes", "9223372036854771712\n");
    EXPECT_EQ(group(membership).limitBytes(), 0U);
    EXPECT_EQ(group(membership).oomKills(), std::nullopt);
    write(folder + "memory.stat", "cache 5\nhierarchical_memory_limit 4096000\n");
    write(folder + "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
    EXPECT_EQ(group(membership).limitBytes(), 4096000U);
    EXPECT_EQ(group(membership).oomKills(), 3U);
}

TEST_F(KernelFiles, Version2TakesTheLowestLimitAndTheNearestCount) {
    write("/proc/self/mountinfo", kVersion2);
    write("/cg/a/memory.max", "8192\n");
    write("/cg/a/b/memory.max", "max\n");
    write("/cg/a/b/c/memory.max", "16384\n");
    write("/cg/a/b/c/d/cgroup.procs", "");
    setKills("/a", 7);
    setKills("/a/b/c", 5);
    EXPECT_EQ(group("0::/a/b/c/d").limitBytes(), 8192U);
    EXPECT_EQ(group("0::/a/b/c/d").oomKills(), 5U);
    write("/cg/a/b/c/memory.events.local", "oom_group_kill 1\noom_kill 2\n");
    EXPECT_EQ(group("0::/a/b/c/d").oomKills(), 2U);
}

TEST_F(KernelFiles, AContainerHasOnlyItsOwnGroupMounted) {
    write("/cg/memory.max", "4096\n");
    write("/cg/memory.limit_in_bytes", "8192\n");
    write("/proc/self/mountinfo", kVersion2);
    EXPECT_EQ(group("0::/").limitBytes(), 4096U);
    EXPECT_EQ(group("0::/../cg").limitBytes(), 0U);
    write("/proc/self/mountinfo", "9 8 0:1 /docker/abc /cg ro - cgroup cgroup rw,memory\n");
    EXPECT_EQ(group("4:memory:/docker/abc").limitBytes(), 8192U);
    for (const char* other : {"4:memory:/docker/abcd", "4:memory:/", "0::/", "", "junk\n::"})
        EXPECT_EQ(group(other).limitBytes(), 0U) << other;
}

TEST_F(KernelFiles, OneKillHasOneVictimInItsOwnGroup) {
    write("/proc/self/mountinfo", kVersion2);
    write("/cg/a/memory.max", "8192\n");
    setKills("/a", 4);
    setKills("/b", 0);
    server::OomWatch watch(root);
    for (const std::uint32_t pid : {1, 2, 3, 4}) start(watch, pid, "/a");
    start(watch, 5, "/b");
    EXPECT_FALSE(watch.noteEnd(1, true));
    setKills("/a", 5);
    EXPECT_FALSE(watch.noteEnd(5, true));
    EXPECT_FALSE(watch.noteEnd(2, false));
    EXPECT_EQ(watch.noteEnd(3, true).value().limitBytes, 8192U);
    EXPECT_FALSE(watch.noteEnd(4, true));
}

TEST_F(KernelFiles, AnOldKillIsBlamedOnlyForAProcessThatWasDyingSinceThen) {
    write("/proc/vmstat", "pgfault 1\noom_kill 0\n");
    server::OomWatch watch(root);
    for (const std::uint32_t pid : {1, 2}) start(watch, pid, "/");
    write("/proc/vmstat", "pgfault 1\noom_kill 1\n");
    watch.look();
    write("/proc/2/status", "Name:\tapp\nShdPnd:\t0000000000000100\n");
    for (int look = 0; look < 3; ++look) watch.look();
    EXPECT_FALSE(watch.noteEnd(1, true));
    EXPECT_EQ(watch.noteEnd(2, true).value().limitBytes, 0U);
}

TEST_F(KernelFiles, AProcessIsFollowedIntoAnotherGroup) {
    write("/proc/self/mountinfo", kVersion2);
    setKills("/a", 0);
    setKills("/b", 8);
    server::OomWatch watch(root);
    for (const std::uint32_t pid : {1, 2}) start(watch, pid, "/a");
    for (const char* file : {"/proc/1/cgroup", "/proc/2/cgroup"}) write(file, "0::/b\n");
    watch.look();
    EXPECT_FALSE(watch.noteEnd(1, true));
    setKills("/b", 9);
    EXPECT_TRUE(watch.noteEnd(2, true));
}

// Makes a group with a limit beneath the test's own, and removes it afterwards.
class OomKill : public Running {
protected:
    static constexpr std::uint64_t kLimit = 64 << 20;

    void SetUp() override {
        const std::string membership = readFile("/proc/self/cgroup");
        constexpr std::string_view kController = ":memory:";
        const std::size_t line = membership.find(kController);
        if (line == std::string::npos)
            GTEST_SKIP() << "It needs version 1 of the memory controller.";
        const std::size_t start = line + kController.size();
        const std::string path = "/sys/fs/cgroup/memory" +
                                 membership.substr(start, membership.find('\n', start) - start) +
                                 "/tidemark-test-" + std::to_string(getpid());
        if (mkdir(path.c_str(), 0700) != 0) GTEST_SKIP() << "It may not make a control group.";
        group = path;
        std::ofstream(group + "/memory.limit_in_bytes") << kLimit;
        std::ofstream(group + "/memory.swappiness") << 0;
    }

    void TearDown() override {
        if (group.empty()) return;
        EXPECT_EQ(rmdir(group.c_str()), 0);
    }

    // Only the program that it becomes is in the group.
    Words limited(const std::string& script) const {
        return {"sh", "-c", "echo $$ > \"$0/cgroup.procs\" && exec " + script, group};
    }

    std::string group;
    const std::string hoarder =
        std::string(kPython) + " -S -c 'b = [b\"x\" * 2**20 for _ in range(999)]'";
};

TEST_F(OomKill, TheReportOpensWithItAndTheLimit) {
    outcome = run(profiled(limited(hoarder)), variables());
    EXPECT_EQ(outcome.status, 128 + SIGKILL);
    EXPECT_THAT(outcome.err, HasSubstr("python3 was ended by the kernel's OOM killer"));
    const Json answers = reportOn(file);
    EXPECT_EQ(answers["resident"]["oom_killed"], true);
    EXPECT_EQ(answers["resident"]["limit_bytes"], kLimit);
    EXPECT_GT(answers["total"]["live_bytes"], kLimit / 2);
    EXPECT_TRUE(std::ranges::any_of(answers["findings"], [](const Json& finding) {
        return finding["kind"] == "out_of_memory";
    }));
    EXPECT_THAT(run({TIDEMARK_COMMAND, "report", file}).out, HasSubstr("\nOut of memory: "));
}

TEST_F(OomKill, AChildIsTheVictimAndNotTheWrapperThatRepeatsItsSignal) {
    outcome = run(profiled(limited("timeout 100 " + hoarder)), variables());
    EXPECT_EQ(othersByName().at("python3")["resident"]["oom_killed"], true);
    const Json wrapper = reportOn(file);
    EXPECT_EQ(wrapper["resident"]["oom_killed"], false);
    EXPECT_THAT(wrapper["job"]["warnings"].dump(),
                HasSubstr("python3 was ended by the kernel's OOM killer"));
}

TEST_F(OomKill, AnotherSigkillIsNone) {
    outcome = run(profiled(limited("sh -c 'kill -9 $$'")), variables());
    EXPECT_THAT(outcome.err, HasSubstr("ended by a signal: Killed"));
    EXPECT_THAT(outcome.err, ::testing::Not(HasSubstr("OOM")));
}

}  // namespace
}  // namespace tidemark::testing
