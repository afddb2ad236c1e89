#include "server/source/symbols/symbolizer.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "sample_copy.hpp"
#include "script.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;
using namespace protocol;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::string_view kMethod = "sample::Cache<int>::grow(tidemark::test::SampleCall&)";

auto isProblem(const std::string& cause) {
    return ElementsAre(Field(&SymbolProblem::message, HasSubstr(cause)));
}

class SymbolizerTest : public ::testing::Test {
protected:
    // Like one opening of a capture: it sees the symbols that earlier calls made.
    Symbols resolve(const ModuleDef& module, const std::vector<std::uint64_t>& offsets) {
        server::Symbolizer symbolizer(sandbox / "debug", cache ? &*cache : nullptr);
        Definitions code{.modules = {module}};
        for (const std::uint64_t offset : offsets)
            code.frames.push_back({code.frames.size() + 1, module.id, offset});
        ChunkPacker packer;
        symbolizer.observe(packer.pack(ChunkKind::Process, 0, encode(process)));
        symbolizer.observe(packer.pack(ChunkKind::Definitions, 1, encode(code)));
        for (const Bytes& chunk : saved) symbolizer.observe(chunk);
        const std::vector<Bytes> chunks = symbolizer.resolve();
        EXPECT_THAT(symbolizer.resolve(), IsEmpty());
        if (chunks.empty()) return {};
        return decode<Symbols>(unpack(saved.emplace_back(chunks.at(0))));
    }

    Symbols resolve(const SampleCopy& sample) {
        return resolve(sample.module, {sample.callOffset});
    }

    void expectFullDetail(const SampleCopy& sample) {
        const Symbols found = resolve(sample);
        for (const SymbolProblem& problem : found.problems) EXPECT_EQ(problem.message, "");
        ASSERT_EQ(found.symbols.size(), 2U);
        const Symbol& inner = found.symbols[0];
        const Symbol& outer = found.symbols[1];
        EXPECT_THAT(inner.function, HasSubstr("sample::(anonymous namespace)::inlinedHelper"));
        EXPECT_EQ(std::tuple(inner.file, inner.line, inner.inlined),
                  std::tuple(SAMPLE_SOURCE, sample.call.inlinedLine, true));
        EXPECT_EQ(outer.function, kMethod);
        EXPECT_EQ(std::tuple(outer.file, outer.line, outer.inlined),
                  std::tuple(SAMPLE_SOURCE, sample.call.methodLine, false));
    }

    void expectRefusal(const SampleCopy& sample, const std::string& cause) {
        saved.clear();
        const Symbols found = resolve(sample);
        EXPECT_THAT(found.symbols, IsEmpty());
        EXPECT_THAT(found.problems, isProblem(cause));
    }

    Sandbox sandbox;
    std::optional<server::BinaryCache> cache;
    Process process = localProcess();
    std::vector<Bytes> saved;
};

TEST_F(SymbolizerTest, ASharedCacheOpensABinaryOnce) {
    const SampleCopy sample(sandbox);
    cache.emplace();
    expectFullDetail(sample);
    fs::remove(sample.module.path);
    saved.clear();
    expectFullDetail(sample);
}

TEST_F(SymbolizerTest, ExpandsInlinedCallsAndResolvesOnlyOnce) {
    const SampleCopy sample(sandbox);
    expectFullDetail(sample);
    fs::remove(sample.module.path);
    resolve(sample);
    EXPECT_EQ(saved.size(), 1U);
}

TEST_F(SymbolizerTest, AgreesWithAddr2lineOnEveryCall) {
    const SampleCopy sample(sandbox);
    const std::string calls = fmt::format(
        R"(objdump -d '{}' | awk -F'[:\t]' '$4 ~ /^(call|bl)/ {{print $1}}')", sample.module.path);
    std::istringstream lines(
        outputOf(fmt::format("{} | addr2line -ai -e '{}'", calls, sample.module.path)));
    std::map<std::uint64_t, std::vector<int>> expected;
    std::vector<std::uint64_t> offsets;
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with("0x")) {
            offsets.push_back(std::stoull(line, nullptr, 16));
        } else {
            expected[offsets.back()].push_back(std::atoi(&line[line.rfind(':') + 1]));
        }
    }
    std::map<std::uint64_t, std::vector<int>> found;
    for (const Symbol& row : resolve(sample.module, offsets).symbols) {
        found[row.offset].push_back(static_cast<int>(row.line));
    }
    EXPECT_GT(expected.size(), 10U);
    EXPECT_EQ(found, expected);
}

TEST_F(SymbolizerTest, NeedsNoAddressRangeTable) {
    const SampleCopy sample(sandbox);
    sample.objcopy("--remove-section .debug_aranges");
    expectFullDetail(sample);
}

TEST_F(SymbolizerTest, UsesTheSymbolTableWithoutDwarf) {
    const SampleCopy sample(sandbox);
    sample.objcopy("--strip-debug");
    const Symbols found = resolve(sample);
    EXPECT_THAT(found.symbols, ElementsAre(Field(&Symbol::function, kMethod)));
    EXPECT_THAT(found.problems, IsEmpty());
}

TEST_F(SymbolizerTest, StrippingIsAProblemOnlyIfItCostsNames) {
    const SampleCopy sample(sandbox);
    sample.objcopy("--strip-all");
    const Symbols exported = resolve(sample.module, {sample.entryOffset});
    EXPECT_THAT(exported.symbols, ElementsAre(Field(&Symbol::function, "runSample")));
    EXPECT_THAT(exported.problems, IsEmpty());

    const Symbols hidden = resolve(sample);
    EXPECT_THAT(hidden.symbols, ElementsAre(Field(&Symbol::function, "")));
    EXPECT_THAT(hidden.problems, isProblem("stripped"));
}

TEST_F(SymbolizerTest, FindsADebugFileByBuildIdThatComesLater) {
    const SampleCopy sample(sandbox);
    sample.objcopy("--only-keep-debug", sandbox / "kept");
    sample.objcopy("--strip-all");
    EXPECT_THAT(resolve(sample).problems, isProblem("stripped"));

    const std::string& id = sample.module.buildId;
    const std::string folder = sandbox / ("debug/.build-id/" + id.substr(0, 2));
    fs::create_directories(folder);
    fs::rename(sandbox / "kept", folder + "/" + id.substr(2) + ".debug");
    expectFullDetail(sample);
}

TEST_F(SymbolizerTest, FollowsADebugLinkOnlyToTheFileThatItMeans) {
    const SampleCopy sample(sandbox, SAMPLE_LIBRARY_WITHOUT_ID);
    fs::create_directory(sandbox / ".debug");
    const std::string debugFile = sandbox / ".debug/sample.debug";
    sample.objcopy("--only-keep-debug", debugFile);
    sample.objcopy("--strip-all --add-gnu-debuglink=" + debugFile);
    process = localProcess();
    expectFullDetail(sample);

    std::ofstream(debugFile, std::ios::app) << "changed";
    saved.clear();
    EXPECT_THAT(resolve(sample).problems, isProblem("stripped"));
}

TEST_F(SymbolizerTest, RefusesAnotherBuild) {
    SampleCopy sample(sandbox);
    sample.module.buildId = "0123456789abcdef";
    expectRefusal(sample, "not the build that was recorded");
}

TEST_F(SymbolizerTest, WithNoBuildIdTrustsOnlyAnOlderFileOnTheSameMachine) {
    const SampleCopy sample(sandbox, SAMPLE_LIBRARY_WITHOUT_ID);
    process = localProcess();
    expectFullDetail(sample);
    process.startUnixNs -= 3600'000'000'000;
    expectRefusal(sample, "changed after the program started");
    process = localProcess();
    process.host += "-other";
    expectRefusal(sample, "another machine");
}

TEST_F(SymbolizerTest, TriesAMissingBinaryAgainAndWithdrawsTheProblem) {
    const SampleCopy sample(sandbox);
    fs::rename(sample.module.path, sandbox / "away");
    expectRefusal(sample, "is missing");
    resolve(sample);
    EXPECT_EQ(saved.size(), 1U);

    fs::rename(sandbox / "away", sample.module.path);
    expectFullDetail(sample);
    EXPECT_THAT(decode<Symbols>(unpack(saved.back())).problems,
                ElementsAre(Field(&SymbolProblem::message, "")));
}

TEST_F(SymbolizerTest, NoticesThatABinaryIsRewrittenInPlace) {
    const SampleCopy sample(sandbox);
    cache.emplace();
    server::Symbolizer following(sandbox / "debug", &*cache);
    const auto name = [&](std::uint64_t offset) {
        following.observe(Definitions{.modules = {sample.module}, .frames = {{1, 1, offset}}});
        return decode<Symbols>(unpack(following.resolve().at(0)));
    };
    EXPECT_EQ(name(sample.callOffset).symbols.size(), 2U);
    fs::resize_file(sample.module.path, 0);
    EXPECT_THAT(name(sample.entryOffset).problems, isProblem("cannot be read as a binary"));
    expectRefusal(sample, "cannot be read as a binary");
}

TEST_F(SymbolizerTest, ReadsNothingButElfFiles) {
    SampleCopy sample(sandbox);
    ASSERT_EQ(::mkfifo((sandbox / "pipe").c_str(), S_IRWXU), 0);
    sandbox.write("text", Bytes(100, 'x'));
    for (const char* name : {"pipe", "text", "adverts"}) {
        sample.module.path = sandbox / name;
        expectRefusal(sample, "cannot be read as a binary");
    }
}

TEST_F(SymbolizerTest, ReachesTheDeletedExecutableOfARunningApp) {
    const std::string path = sandbox / "cat";
    fs::copy_file("/bin/cat", path);
    const ModuleDef module{1, path, buildIdOf(path)};
    testing::ChildProcess app({path});
    process.pid = app.pid();
    fs::remove(path);
    const Symbols whileRunning = resolve(module, {0x100});
    app.signal(SIGKILL);
    app.wait();

    EXPECT_EQ(whileRunning.symbols.size(), 1U);
    saved.clear();
    EXPECT_THAT(resolve(module, {0x100}).problems, isProblem("is missing"));
}

}  // namespace
}  // namespace tidemark::test
