// Modules, and stacks that run through libraries that come and go.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/auxv.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "client/stacks/modules.hpp"
#include "shapes.hpp"
#include "witness.hpp"

namespace tidemark::client::test {
namespace {

namespace fs = std::filesystem;

fs::path pluginPath(const std::string& name) {
    return fs::path(PLUGIN_FOLDER) / ("libstacks_plugin_" + name + ".so");
}

class Plugin {
public:
    using Entry = void (*)(void (*)());

    explicit Plugin(const fs::path& path) : handle_(dlopen(path.c_str(), RTLD_LAZY)) {}
    Plugin(const Plugin&) = delete;
    ~Plugin() {
        dlclose(handle_);
        forgetUnloadedLibraries();
    }

    Entry entry() const { return reinterpret_cast<Entry>(dlsym(handle_, "pluginEntry")); }
    std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(entry()); }
    LoadedModule module() const { return findModule(address()).value(); }

private:
    void* handle_;
};

Unwinder pluginUnwinder;
Sighting seenInPlugin;

// Loads the two in turn, until one has taken the other's place with its calls at the same
// addresses.
void expectToldApart(const std::function<fs::path(bool)>& install) {
    std::array<Sighting, 2> sightings;
    int replacements = 0;
    for (int round = 0; round < 20; ++round) {
        const Plugin plugin(install(round % 2 == 0));
        plugin.entry()([] { seenInPlugin = witness(pluginUnwinder); });
        ASSERT_EQ(seenInPlugin.frames, seenInPlugin.expected);
        const Sighting& other = sightings[1 - round % 2];
        Sighting& same = sightings[round % 2];
        EXPECT_NE(seenInPlugin.fingerprint, other.fingerprint);
        EXPECT_EQ(seenInPlugin.fingerprint == same.fingerprint, seenInPlugin.frames == same.frames);
        replacements += seenInPlugin.frames == other.frames;
        same = seenInPlugin;
    }
    EXPECT_GT(replacements, 0);
}

TEST(Libraries, AnotherAtTheSameAddressIsToldApart) {
    expectToldApart([](bool first) { return pluginPath(first ? "small" : "large"); });
}

TEST(Libraries, AnotherWithNoBuildIdIsToldApart) {
    expectToldApart([](bool first) { return pluginPath(first ? "small_no_id" : "large_no_id"); });
}

TEST(Libraries, ARebuiltOneIsToldApart) {
    const fs::path path = testing::TempDir() + "rebuilt-" + std::to_string(getpid()) + ".so";
    expectToldApart([&](bool first) {
        fs::remove(path);
        fs::copy_file(pluginPath(first ? "small" : "large"), path);
        return fs::path(path);
    });
    fs::remove(path);
}

// Covers prologues, epilogues, the PLT and the loader's lazy binding.
TEST(Libraries, ASignalCanArriveAtAnyInstruction) {
    static int steps = 0;
    static int mismatches = 0;
    static const std::array<Call, 6> path{{{Shape::Alloca, 24},
                                           {Shape::OverAligned},
                                           {Shape::FrameInRbx},
                                           {Shape::FrameBehindExpression},
                                           {Shape::ClobbersFramePointer},
                                           {Shape::Realigned, 24}}};
    const Plugin plugin(pluginPath("small"));
    std::signal(SIGTRAP, [](int) {
        const Sighting sighting = witness(pluginUnwinder);
        ++steps;
        mismatches += sighting.frames != sighting.expected;
    });
    singleStep(plugin.entry(), [] { descend(path, [] {}); });
    std::signal(SIGTRAP, SIG_DFL);
    EXPECT_GT(steps, 500);
    EXPECT_EQ(mismatches, 0);
}

TEST(Modules, AgreeWithTheLoadersList) {
    const Plugin plugin(pluginPath("small"));
    std::vector<dl_phdr_info> loaded;
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* list) {
            static_cast<std::vector<dl_phdr_info>*>(list)->push_back(*info);
            return 0;
        },
        &loaded);
    std::set<std::uint64_t> identities;
    for (const dl_phdr_info& info : loaded)
        for (const auto& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
            if (segment.p_type != PT_LOAD) continue;
            const std::uintptr_t begin = info.dlpi_addr + segment.p_vaddr;
            const LoadedModule module = findModule(begin).value();
            EXPECT_STREQ(module.path, info.dlpi_name);
            EXPECT_EQ(module.bias, info.dlpi_addr);
            EXPECT_LE(module.begin, begin);
            EXPECT_GE(module.end, begin + segment.p_memsz);
            identities.insert(module.identity);
        }
    EXPECT_EQ(identities.size(), loaded.size());
}

TEST(Modules, IncludeTheExecutableAndTheVdso) {
    const LoadedModule executable = findModule(getauxval(AT_ENTRY)).value();
    EXPECT_STREQ(executable.path, "");
    EXPECT_EQ(executable.buildId.size(), 20U);
    const std::uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
    EXPECT_EQ(findModule(vdso).value().begin, vdso);
}

TEST(Modules, HaveTheBuildIdThatTheLinkerWasGiven) {
    const Plugin plugin(pluginPath("small"));
    const auto id = plugin.module().buildId;
    EXPECT_EQ(std::vector(id.begin(), id.end()),
              (std::vector<std::uint8_t>{0x24, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
    EXPECT_TRUE(Plugin(pluginPath("small_no_id")).module().buildId.empty());
}

TEST(Modules, KeepTheirIdentityAtAnotherAddress) {
    for (const char* name : {"small", "small_no_id"}) {
        const LoadedModule before = Plugin(pluginPath(name)).module();
        const Plugin usurper(pluginPath("large"));
        const LoadedModule after = Plugin(pluginPath(name)).module();
        EXPECT_NE(before.begin, after.begin);
        EXPECT_EQ(before.identity, after.identity);
    }
}

TEST(Modules, AreNotFoundOutsideBinaries) {
    const std::uintptr_t unloaded = Plugin(pluginPath("small")).address();
    EXPECT_FALSE(findModule(unloaded));
    EXPECT_FALSE(findModule(0));
    EXPECT_FALSE(findModule(reinterpret_cast<std::uintptr_t>(&unloaded)));
}

}  // namespace
}  // namespace tidemark::client::test
