// Resident memory in reports, comparisons, checks and exports.
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "sandbox.hpp"
#include "server/output/export/export.hpp"
#include "server/output/report/check.hpp"
#include "server/output/report/diff_report.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

class ResidentReport : public ::testing::Test {
protected:
    static constexpr std::uint64_t kMib = 1 << 20;
    static constexpr std::int64_t kSecond = 1'000'000'000;
    using Parts = std::vector<std::pair<std::string, std::uint64_t>>;  // kinds and MiB

    static json block(std::uint64_t mib) {
        return {{"type", "alloc"}, {"time", 0},          {"pool", "malloc"},
                {"address", 4096}, {"size", mib * kMib}, {"site", 1}};
    }

    static json sample(std::int64_t second, const Parts& parts) {
        json record{{"type", "resident"}, {"time", second * kSecond}};
        for (const auto& [kind, mib] : parts) record[kind] = mib * kMib;
        return record;
    }

    static json breakdown(const char* moment, std::int64_t second, const Parts& parts,
                          json record = json::object()) {
        record.update(
            {{"type", "resident_breakdown"}, {"moment", moment}, {"time", second * kSecond}});
        for (const auto& [kind, mib] : parts) {
            record["parts"].push_back({{"kind", kind}, {"bytes", mib * kMib}});
            if (kind == "opaque_heap") record["parts"].back()["name"] = "Go heap";
        }
        return record;
    }

    static json counter(const char* name, std::uint64_t mib) {
        return {{"type", "counter"}, {"time", 0}, {"name", name}, {"value", mib}};
    }

    server::CapturePtr openFile(const std::string& name) const {
        const auto session = server::Session::open(sandbox / name);
        session->wait();
        if (!session->capture()) throw std::runtime_error(session->status().message);
        return session->capture();
    }

    server::CapturePtr open(const std::vector<json>& records, const char* ending = "end") {
        const std::string name = std::to_string(++files) + ".jsonl";
        std::ofstream file(sandbox / name);
        file << R"({"type":"process","name":"app","pid":7,"origin":"run","stack_depth":64}
{"type":"stack","id":1,"frames":[{"function":"hoard","file":"app.c","line":5}]}
)";
        for (const json& record : records) {
            if (record["type"] == "alloc")
                file << R"({"type":"site","id":1,"pool":"malloc","stack":1})" << '\n';
            file << record << '\n';
        }
        file << json{{"type", ending}, {"time", 9 * kSecond}} << '\n';
        file.close();
        return capture = openFile(name);
    }

    std::string text() const {
        std::ostringstream out;
        server::writeTextReport(out, *capture);
        return out.str();
    }

    // With each run of blanks as one space.
    std::string words() const {
        std::istringstream all(text());
        std::string joined;
        for (std::string word; all >> word;) joined += word + ' ';
        return joined;
    }

    std::string firstSection() const {
        const std::string all = text();
        const std::size_t start = all.find("\n\n") + 2;
        return all.substr(start, all.find("\n\n", start) + 1 - start);
    }

    json report() const {
        std::ostringstream out;
        server::writeJsonReport(out, *capture);
        return json::parse(out.str());
    }

    Sandbox sandbox;
    int files = 0;
    server::CapturePtr capture;
};

TEST_F(ResidentReport, OpensWithTheBreakdownIfMuchMoreIsResident) {
    open({block(100),
          breakdown("peak", 2,
                    {{"live_blocks", 100},
                     {"stacks", 1},
                     {"globals", 2},
                     {"files", 17},
                     {"allocator_free", 380}},
                    {{"own_bytes", 9 * kMib}}),
          breakdown("last", 8, {{"live_blocks", 100}, {"files", 17}, {"unexplained", 3}})});
    EXPECT_EQ(firstSection(), R"(Resident memory: peak 500 MiB at 2.00 s
  Resident memory (RSS) peaked at 500 MiB, but the recorded blocks at only 100 MiB. Most of the
  difference is allocator free memory (380 MiB).
  part                    at peak          at end  what it is
  allocator free memory   380 MiB   76%       0 B  freed, but not given back
  live blocks             100 MiB   20%   100 MiB  allocated and not yet freed
  code and files         17.0 MiB    3%  17.0 MiB  the kernel can drop and reload them
  unexplained                 0 B    0%  3.00 MiB  fits none of the other parts
  2 smaller parts        3.00 MiB   <1%       0 B  report --json lists them
  total                   500 MiB  100%   120 MiB
  The peak leaves out 9.00 MiB of Tidemark's own memory, which top counts too.
)");
    const json resident = report()["resident"];
    EXPECT_EQ(resident["peak_bytes"], 500 * kMib);
    EXPECT_EQ(resident["own_bytes"], 9 * kMib);
    EXPECT_EQ(resident["parts"].size(), 6U);
    EXPECT_EQ(resident["parts"].front(), (json{{"name", "allocator free memory"},
                                               {"kind", "allocator_free"},
                                               {"bytes", 380 * kMib}}));
    EXPECT_EQ(resident["parts"].back(),
              (json{{"name", "unexplained"}, {"kind", "unexplained"}, {"bytes", 0}}));
    EXPECT_EQ(resident["end"]["bytes"], 120 * kMib);
    EXPECT_EQ(resident["oom_killed"], false);
}

TEST_F(ResidentReport, ComesFirstOnlyIfTheBlocksWouldMislead) {
    struct Case {
        std::uint64_t recordedMib;
        Parts parts;
        bool comesFirst;
        const char* says;
    };
    for (const auto& [recordedMib, parts, comesFirst, says] : std::vector<Case>{
             {1, {{"live_blocks", 1}, {"files", 50}}, false, "51.0 MiB: code and files (50.0 MiB)"},
             {900, {{"live_blocks", 900}, {"allocator_free", 90}}, false, "peaked at 990 MiB"},
             {1, {{"live_blocks", 1}, {"files", 500}}, true, "difference is code and files"},
             {900, {{"live_blocks", 600}}, true, "only once the program has written to it"},
             {300, {{"opaque_heap", 299}}, true, "299 MiB: Go heap (299 MiB)."},
             {300,
              {{"opaque_heap", 299}, {"stacks", 200}},
              true,
              "difference is thread stacks (200 MiB)."},
             {1, {{"opaque_heap", 299}}, true, "difference is Go heap"}}) {
        open(
            {block(recordedMib), counter("Resident anon (MiB)", 600), breakdown("peak", 1, parts)});
        EXPECT_EQ(firstSection().starts_with("Resident memory"), comesFirst) << text();
        EXPECT_THAT(words(), AllOf(HasSubstr(says), Not(HasSubstr("allocator of its own"))));
    }
    open({block(300), breakdown("peak", 1, {{"live_blocks", 300}}),
          breakdown("most_free", 4, {{"live_blocks", 5}, {"allocator_free", 250}}),
          breakdown("last", 8, {{"files", 2}})});
    EXPECT_THAT(firstSection(), HasSubstr("at 4.00 s"));
    EXPECT_THAT(words(), HasSubstr("At 4.00 s, the allocator kept 250 MiB"));
}

TEST_F(ResidentReport, ACaptureWithOnlyCountersKeepsItsWarnings) {
    const auto firstCaveat = [&](std::uint64_t recordedMib, std::uint64_t anonymous,
                                 std::uint64_t mapped) {
        open({block(recordedMib), counter("Resident anon (MiB)", anonymous),
              counter("Resident files (MiB)", mapped)});
        return report()["caveats"][0]["kind"];
    };
    EXPECT_EQ(firstCaveat(1, 1024, 0), "unseen");
    EXPECT_EQ(firstCaveat(1024, 1, 0), "untouched");
    EXPECT_EQ(firstCaveat(1024, 1, 1024), "resident") << "a shared mapping";
    EXPECT_FALSE(report()["resident"].contains("parts"));
    EXPECT_EQ(server::runCheck(*capture, {.maxResident = 1 << 30}, {}).doubts.at(0).kind,
              "not_measured");
}

TEST_F(ResidentReport, AProgramWithoutBlocksIsNotSaidToHaveNoLeaks) {
    open({{{"type", "notice"}, {"kind", "missed"}, {"text", "app is statically linked."}},
          breakdown("peak", 1, {{"files", 2}})});
    EXPECT_THAT(text(), AllOf(HasSubstr("Resident memory: peak 2.00 MiB"),
                              HasSubstr("Blocks and leaks: not known"), Not(HasSubstr(": none"))));
    EXPECT_TRUE(server::runCheck(*capture, {.maxResident = 2 * kMib}, {}).passed());
    EXPECT_TRUE(
        server::runCheck(*capture, {.maxLeaked = 0}, {}).isDoubted(server::CheckPart::Leaks));
    EXPECT_FALSE(
        server::runCheck(*capture, {.maxLeaked = 0, .maxResident = 2 * kMib}, {}).passed());
}

TEST_F(ResidentReport, OpensWithAnOomKill) {
    open({block(240), breakdown("last", 8, {{"live_blocks", 240}, {"files", 2}},
                                {{"oom_killed", true}, {"limit_bytes", 256 * kMib}})});
    EXPECT_THAT(firstSection(),
                AllOf(::testing::StartsWith("Out of memory: the kernel's OOM killer ended the "
                                            "program at 9.00 s; the limit is 256 MiB"),
                      HasSubstr("live blocks (240 MiB)"), HasSubstr("app.c:5")));
    const json answers = report();
    EXPECT_EQ(answers["resident"]["oom_killed"], true);
    EXPECT_EQ(answers["resident"]["limit_bytes"], 256 * kMib);
    const json& finding = answers["findings"].at(0);
    EXPECT_EQ(finding["kind"], "out_of_memory");
    EXPECT_EQ(finding["bytes"], 242 * kMib);
    EXPECT_EQ(finding["stack"][0]["function"], "hoard");
}

TEST_F(ResidentReport, ACaptureThatStopsNearTheLimitNamesTheLikelyCause) {
    const auto isLikely = [&](const Parts& last, const char* ending) {
        open({block(1), sample(1, {{"opaque_heap", 10}}),
              breakdown("last", 1, {{"opaque_heap", 10}}, {{"limit_bytes", 1000 * kMib}}),
              sample(7, last), sample(8, last)},
             ending);
        return report()["resident"]["oom_kill_likely"].get<bool>();
    };
    EXPECT_FALSE(isLikely({{"opaque_heap", 950}}, "end"));
    EXPECT_FALSE(isLikely({{"opaque_heap", 500}}, "cut"));
    EXPECT_FALSE(isLikely({{"files", 950}}, "cut"));
    EXPECT_TRUE(isLikely({{"opaque_heap", 950}}, "cut"));
    EXPECT_THAT(firstSection(),
                AllOf(HasSubstr("OOM killer probably"), HasSubstr("Go heap (950 MiB)")));
    EXPECT_EQ(report()["resident"]["peak_bytes"], 950 * kMib);

    open({counter("Limit (MiB)", 1000), sample(9, {{"stacks", 600}})}, "cut");
    EXPECT_EQ(report()["resident"]["oom_kill_likely"], true) << "it was rising fast";
}

TEST_F(ResidentReport, TheGateLimitsThePeakOfTheCheckedTime) {
    open({block(1), sample(1, {{"stacks", 80}}), sample(2, {{"stacks", 30}}),
          sample(5, {{"stacks", 20}}), breakdown("peak", 1, {{"stacks", 80}})});
    EXPECT_TRUE(server::runCheck(*capture, {.maxResident = 80 * kMib}, {}).passed());
    const server::CheckResult over = server::runCheck(*capture, {.maxResident = 80 * kMib - 1}, {});
    EXPECT_FALSE(over.passed());
    std::ostringstream out;
    server::writeTextCheck(out, *capture, over, {});
    EXPECT_THAT(out.str(), AllOf(HasSubstr("80.0 MiB is 1 B over"), HasSubstr("thread stacks"),
                                 HasSubstr("FAILED (resident memory)")));
    out.str("");
    const server::Limits later{.range = {3 * kSecond, 9 * kSecond}, .maxResident = 40 * kMib};
    server::writeJsonCheck(out, *capture, server::runCheck(*capture, later, {}), {});
    EXPECT_EQ(json::parse(out.str())["resident"]["bytes"], 30 * kMib);
    EXPECT_EQ(json::parse(out.str())["passed"], true);
}

TEST_F(ResidentReport, DiffComparesThePeaksByPart) {
    const server::DiffSide before{
        open({block(1), breakdown("peak", 1, {{"files", 9}, {"stacks", 50}})})};
    const server::DiffSide after{
        open({block(1), breakdown("peak", 1, {{"files", 9}, {"opaque_heap", 20}})})};
    std::ostringstream out;
    server::writeTextDiff(out, before, after);
    EXPECT_THAT(out.str(), ::testing::EndsWith(R"(
Resident peak: -30.0 MiB, from 59.0 MiB to 29.0 MiB
  -50.0 MiB  thread stacks  from 50.0 MiB to 0 B
  +20.0 MiB  Go heap        from 0 B to 20.0 MiB
)"));
    out.str("");
    server::writeJsonDiff(out, before, after);
    const json change = json::parse(out.str())["resident"];
    EXPECT_EQ(change["bytes_change"], -30 * (1 << 20));
    EXPECT_EQ(change["parts"][1]["bytes_after"], 20 * kMib);
}

TEST_F(ResidentReport, SurvivesARoundTripThroughJsonl) {
    const json details = json::parse(R"({"estimated": true, "oom_killed": true, "own_bytes": 1,
        "swap_bytes": 2, "limit_bytes": 3, "releasable_bytes": 4, "pinned_bytes": 5, "arenas": 6,
        "duration": 7, "allocator": "glibc",
        "pins": [{"site": 1, "count": 8, "bytes": 9, "free_bytes": 10}]})");
    const json whole = breakdown("most_free", 2, {{"opaque_heap", 3}, {"copied", 4}}, details);
    json instant = sample(1, {{"live_blocks", 1}, {"unexplained", 2}});
    open({block(1), instant, whole});
    server::exportCapture(*capture, {server::ExportFormat::Jsonl}, sandbox / "out.jsonl");
    std::vector<json> lines;
    std::ifstream file(sandbox / "out.jsonl");
    for (std::string line; std::getline(file, line);) lines.push_back(json::parse(line));
    instant["bytes"] = 3 * kMib;
    EXPECT_THAT(lines, ::testing::IsSupersetOf({instant, whole}));
}

TEST_F(ResidentReport, ImpossibleRecordsAreRefused) {
    for (const auto& [record, cause] : std::vector<std::pair<json, const char*>>{
             {sample(1, {{"files", 1 << 30}}), "256 TiB"},
             {{{"type", "resident"}, {"bytes", 1}, {"files", 2}}, "add up to more"},
             {breakdown("peak", 1, {{"heap", 1}}), "no part of resident memory"},
             {breakdown("noon", 1, {}), "not one of peak, last"}}) {
        const json bad = record;
        EXPECT_THAT([&] { open({bad}); },
                    ::testing::ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
    }
}

}  // namespace
}  // namespace tidemark::test
