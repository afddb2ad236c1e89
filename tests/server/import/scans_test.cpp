// Pointer scans in the JSONL format, and files that are a window on a running program.
#include "imports.hpp"

namespace tidemark::test {
namespace {

const std::string kScanSeed = SOURCE_ROOT "/tests/fuzz/seeds/jsonl.scan.jsonl";
const std::string kTidemark = "'" TIDEMARK_COMMAND "' ";

TEST_F(ImportTest, AScanSurvivesTheJsonlExport) {
    const std::string report = shell(kTidemark + "report --json " + kScanSeed);
    EXPECT_THAT(report,
                AllOf(HasSubstr(R"("lost_bytes": 40,)"), HasSubstr(R"("held_by": "server")"),
                      HasSubstr(R"("doubt": "A thread ran on.")")));
    shell(kTidemark + "export " + kScanSeed + " --format jsonl -o again.jsonl");
    EXPECT_EQ(shell(kTidemark + "report --json again.jsonl"), report);
    open(sandbox / "again.jsonl");
    EXPECT_EQ(overview().process.origin, protocol::Origin::Run);
    EXPECT_TRUE(overview().hasNotice(protocol::NoticeKind::Killed));
}

TEST_F(ImportTest, AScanJudgesNoBlockOnceTheBlocksWereEdited) {
    shell("grep -v '\"size\":64' " + kScanSeed + " > edited.jsonl");
    EXPECT_THAT(shell(kTidemark + "report edited.jsonl"),
                AllOf(HasSubstr("Leaks: 552 B in 3 blocks, never freed"),
                      HasSubstr("because blocks were added to the exported file or removed")));
}

TEST_F(ImportTest, AWindowOnARunningProgramHasNoLeaks) {
    const std::string snapshot = pickled(R"(
block = {"size": 512, "requested_size": 512, "state": "active_allocated", "frames": []}
value = {"segments": [{"device": 0, "address": 4096, "total_size": 4096, "blocks": [block]}]})");
    shell(kTidemark + "export " + snapshot + " --format jsonl -o window.jsonl");
    const std::string report = kTidemark + "report ";
    for (const std::string& file : {snapshot, sandbox / "window.jsonl"}) {
        const std::string command = report + file;
        EXPECT_THAT(shell(command), AllOf(HasSubstr("Leaks: not known\n"),
                                          HasSubstr("where the file ends: 4.00 KiB")));
        EXPECT_THAT(shell(command + " --json"),
                    AllOf(HasSubstr(R"("leaked_bytes": 0,)"),
                          HasSubstr(R"("reachable_bytes": 4096,)"), HasSubstr(R"("held_by": "")")));
    }
}

}  // namespace
}  // namespace tidemark::test
