// How other projects compile and link with the client, and without it.
#include <gmock/gmock.h>

#include "reports.hpp"

namespace tidemark::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kOutsideApp = TIDEMARK_SOURCE_DIR "/tests/end_to_end/outside_app";

class Building : public Reported {
protected:
    // Runs in the scratch folder, and must be quiet on the standard error.
    std::string shell(const std::string& script) const {
        const Outcome ran =
            run({"bash", "-euc", "cd \"$SCRATCH\"; " + script},
                {{"SCRATCH", folder / ""},
                 {"APP", kOutsideApp},
                 {"INCLUDE", TIDEMARK_SOURCE_DIR "/client/include"},
                 {"CLIENT", "-DTIDEMARK_ENABLE -I" TIDEMARK_SOURCE_DIR
                            "/client/include -L" TIDEMARK_BINARY_DIR
                            "/lib -ltidemark -Wl,-rpath," TIDEMARK_BINARY_DIR "/lib"},
                 {"BUILD", TIDEMARK_BINARY_DIR},
                 {"STRICT", "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"}});
        EXPECT_EQ(ran.status, 0) << script << "\n" << ran.out;
        EXPECT_EQ(ran.err, "") << script;
        return ran.out;
    }

    void expectRecords(const std::string& app) {
        outcome = run({folder / app}, variables());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_EQ(told("evaluations"), 1U);
        EXPECT_EQ(bytesByLabel(report(file)["leaks"]), (BytesByLabel{{"kept", 64}}));
    }
};

TEST_F(Building, WithoutTheSwitchNothingIsLeft) {
    for (const char* const compile : {R"(cc -std=c99 "$APP/every_macro.c")",
                                      R"(c++ -std=c++17 -Wold-style-cast "$APP/every_macro.cpp")"})
        for (const char* const level : {" -O0", " -O2"}) {
            shell(std::string(compile) + level + R"( $STRICT -I "$INCLUDE" -o app)");
            EXPECT_THAT(shell("nm app; readelf --dynamic app"), Not(HasSubstr("idemark")));
            EXPECT_EQ(shell("./app"), "evaluations=0\n");
        }
}

TEST_F(Building, WithASanitizerAgainstTheOrdinaryLibrary) {
    for (const std::string sanitizer : {"address", "thread"}) {
        shell("cc -fsanitize=" + sanitizer + R"( "$APP/every_macro.c" -o app $CLIENT)");
        expectRecords("app");
    }
}

TEST_F(Building, WithAnotherMallocOverAnEarlierCapture) {
    for (const std::string allocator :
         {"jemalloc.so.2", "mimalloc.so.2", "tcmalloc_minimal.so.4"}) {
        shell(R"(cc "$APP/every_macro.c" -o app $CLIENT -Wl,--no-as-needed -l:lib)" + allocator);
        expectRecords("app");
        expectRecords("app");
    }
}

// These libraries free to glibc whatever the app's malloc is, so libc must allocate nothing for
// them.
TEST_F(Building, NoLibraryInTheAppFreesWhatLibcAllocated) {
    EXPECT_EQ(shell(R"(nm -C "$BUILD/lib/libtidemark.so" "$BUILD"/lib/tidemark/*.so |
        awk '/std::filesystem::(canonical|current_path)| U (_*strn?dup|_*v?asprintf|_*getdelim|getline|scandir|open_memstream)/')"),
              "");
}

TEST_F(Building, ALibrarysDestructorIsSeenWhereverItIsLinked) {
    shell(R"(cc -shared -fPIC "$APP/calls_back_at_exit.c" -o liblate.so
             cc "$APP/frees_in_callback.c" -o app $CLIENT "$PWD/liblate.so")");
    run({folder / "app"}, variables());
    EXPECT_EQ(report(file)["total"]["frees"], 1);
}

TEST_F(Building, TheClientBringsOnlyItsOwnSymbolsAndNoLibrary) {
    EXPECT_EQ(
        shell(R"(nm -D --defined-only "$BUILD/lib/libtidemark.so" | awk '$3 !~ /^tidemark_/')"),
        "");
    EXPECT_EQ(shell(R"(objdump -p "$BUILD/lib/libtidemark.so" |
                       awk '$1 == "NEEDED" && $2 !~ /^(libc\.|libgcc_s\.|ld-linux)/')"),
              "");
}

}  // namespace
}  // namespace tidemark::testing
