#include <fnmatch.h>
#include <gmock/gmock.h>

#include <random>

#include "server/analysis/leaks/gpu_driver.hpp"
#include "server/analysis/leaks/runtime.hpp"
#include "server/analysis/leaks/suppressions.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Suppressions, PatternsMatchAsTheShellsDo) {
    std::mt19937 random(1);
    const auto word = [&](std::string_view letters) {
        std::string text(1 + random() % 5, ' ');
        for (char& c : text) c = letters[random() % letters.size()];
        return text;
    };
    for (int round = 0; round < 20'000; ++round) {
        const std::string body = word("ab*");
        const std::string text = word("ab");
        const bool start = random() % 2 == 0;
        const bool end = random() % 2 == 0;
        const std::string pattern = (start ? "^" : "") + body + (end ? "$" : "");
        const std::string glob = (start ? "" : "*") + body + (end ? "" : "*");
        ASSERT_EQ(matchesPattern(pattern, text), fnmatch(glob.c_str(), text.c_str(), 0) == 0)
            << pattern << " on " << text;
    }
    EXPECT_FALSE(matchesPattern("*", ""));
}

TEST(Suppressions, AreReadAsPeopleSaveThem) {
    const Suppressions rules = parseSuppressions(
        "\xEF\xBB\xBF# mine\r\n\r\n\tleak: a b \rleak:{lambda()#1}  # why\nleak:ns::f", "f");
    ASSERT_EQ(rules.size(), 3U);
    EXPECT_EQ(rules[0].pattern, "a b");
    EXPECT_EQ(rules[1].pattern, "{lambda()#1}");
    EXPECT_EQ(rules[2].pattern, "ns::f");
    EXPECT_EQ(rules[2].line, 5U);
}

TEST(Suppressions, ErrorsNameTheLineAndTheCause) {
    using namespace std::string_view_literals;
    for (const auto& [text, message] : {std::pair{"leak:a\nrace:b"sv, "f:2: expected leak:"},
                                        {"parse", "f:1: expected leak:"},
                                        {"\n\nleak: ", "f:3: the pattern is empty"},
                                        {"{\n name", "Valgrind"},
                                        {"\xFF\xFEl\0e\0"sv, "UTF-16"}})
        EXPECT_THAT([text = text] { parseSuppressions(text, "f"); },
                    ThrowsMessage<Error>(HasSubstr(message)));
    EXPECT_THAT([] { readSuppressions({"/"}); }, ThrowsMessage<Error>(HasSubstr("directory")));
}

TEST(Suppressions, TheInnermostFrameChoosesTheRule) {
    const std::vector<SourceFrame> frames{{.function = "inflate", .module = "/lib/libz.so.1"},
                                          {.function = "load(int)", .file = "/src/zip.cpp"}};
    const auto find = [&](std::string_view text) {
        return findSuppression(parseSuppressions(text, "f"), frames);
    };
    EXPECT_EQ(find("leak:zip.cpp$\nleak:inflate\nleak:libz.so"), 2U);
    EXPECT_EQ(find("leak:^zip\nleak:^load("), 1U);
    EXPECT_EQ(find("leak:/src/*.cpp"), 0U);
    EXPECT_EQ(find("leak:Load"), std::nullopt);
}

TEST(Runtime, OnlyTheFramesInsideTheProgramsCallCount) {
    const auto libc = [](const char* name) {
        return SourceFrame{.function = name, .module = "/lib/libc.so.6"};
    };
    const auto app = [](const char* name) {
        return SourceFrame{.function = name, .module = "/app"};
    };
    const SourceFrame loader{.module = "/lib/ld-linux-x86-64.so.2"};
    EXPECT_EQ(runtimePurpose({libc("strdup"), libc("setlocale"), app("main")}), "locales");
    EXPECT_EQ(runtimePurpose({loader, libc("dlopen"), app("main")}), "the dynamic loader");
    EXPECT_EQ(runtimePurpose({app("_GLOBAL__sub_I_eh_alloc.cc"), libc("")}), "the exception pool");
    EXPECT_EQ(runtimePurpose({libc(""), libc("__newlocale"), app("main")}), "locales");

    EXPECT_EQ(runtimePurpose({libc("__newlocale"), app("main")}), "");
    EXPECT_EQ(runtimePurpose({app("pluginInit"), loader, libc("dlopen"), app("main")}), "");
    EXPECT_EQ(runtimePurpose({libc("strdup"), app("setlocale_wrapper")}), "");
    // A thread whose function ends by jumping to strdup.
    EXPECT_EQ(runtimePurpose({libc("strdup"), libc(""), libc("")}), "");
    EXPECT_EQ(runtimePurpose({}), "");
}

TEST(Runtime, NvidiasLibrariesAreToldByTheirFilesOrTheStaticRuntimesSymbols) {
    const auto asker = [](const char* module, const char* function = "") {
        return askerAmong({{.function = function, .module = module}});
    };
    for (const char* module :
         {"/usr/lib/libcuda.so.580.65.06", "/site-packages/torch/lib/libcudart-d0da41ae.so.11.0",
          "/cuda/libcudart.so.13", "/cuda/libcupti.so.2025.3.0", "/lib/libnvidia-ml.so.1"})
        EXPECT_EQ(asker(module), Asker::GpuDriver) << module;
    EXPECT_EQ(asker("/app", "libcudart_static_5f1e"), Asker::GpuDriver);
    EXPECT_EQ(asker("/lib/libc.so.6", "strdup"), Asker::Caller);
    EXPECT_EQ(asker("/app", "operator new(unsigned long)"), Asker::Caller);

    EXPECT_EQ(asker("/app", "cudaHelperOfMine"), Asker::Program);
    EXPECT_EQ(asker("/app", "std::_Function_handler<void ()>::_M_invoke"), Asker::Program);
    EXPECT_EQ(asker("/libcuda.so.d/libcuda_utils.so"), Asker::Program);
    EXPECT_EQ(asker("/cuda/libcublas.so.13"), Asker::Program);
}

}  // namespace
}  // namespace tidemark::server
