#include "server/output/report/report.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "sandbox.hpp"
#include "script.hpp"
#include "server/analysis/caveats.hpp"
#include "server/base/terminal.hpp"
#include "server/output/report/answers.hpp"
#include "server/output/report/check.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::test {
namespace {

using namespace protocol;
using nlohmann::json;
using ::testing::HasSubstr;

Process trainer() { return {1, 4242, "trainer", "./trainer --epochs 2", "box", 1, 64}; }

class ReportTest : public ::testing::Test {
protected:
    Id stack(const std::string& function, std::uint32_t line) {
        return script.namedStack({{.function = "operator new(unsigned long)"},
                                  {.function = function, .file = "/src/train.cpp", .line = line},
                                  {.function = "main", .file = "/src/main.cpp", .line = 9}});
    }

    // Host memory, and tensors that lie inside a segment on a device.
    void train() {
        const PoolId device = script.pool({0, "cuda:0", PoolKind::Device, 0});
        const PoolId tensors = script.pool({0, "tensors", PoolKind::Device, 0, device});
        const Id parse = script.site({.pool = heap, .stack = stack("parse(Text const&)", 10)});
        const Id segment = script.site({.pool = device, .stack = stack("growCache()", 20)});
        const Id forward = stack("Model<float>::forward()", 30);
        const Id weights = script.site(
            {.pool = tensors, .stack = forward, .label = script.text("w"), .container = segment});
        const Id remember = stack("remember()", 40);

        script.allocate(segment, 4096);
        script.allocate(weights, 3072);
        script.allocate(script.site({.pool = heap, .stack = remember}), 100);
        for (const std::uint64_t size : {2000, 10, 10})
            script.release(script.allocate(parse, size));

        Timeline& timeline = script.timeline();
        timeline.reservations = {{1'000'000, tensors, 4096}};
        const Id step = script.text("step");
        timeline.zones = {{0, 2'000'000, 1, step, 0, 4096, 0, 4096},
                          {3'000'000, 4'000'000, 1, step}};
        timeline.waits = {{0, 1500, 1}};
        timeline.anomalies = {{AnomalyKind::UnmatchedFree, 5000, heap, 0xbad, remember, 0, 2},
                              {AnomalyKind::DoubledAddress, 6000, heap, 0, forward, remember, 1}};
    }

    void open(const Bytes& stream) {
        const auto session = server::Session::open(sandbox.write("run.tide", stream));
        session->wait();
        capture = session->capture();
        ASSERT_NE(capture, nullptr);
    }

    std::string text(std::size_t top = 5) const {
        std::ostringstream out;
        server::writeTextReport(out, *capture, {top});
        return out.str();
    }

    json parsed() const {
        std::ostringstream out;
        server::writeJsonReport(out, *capture);
        return json::parse(out.str());
    }

    // The report may have others too.
    void expectFields(std::string_view expected) const {
        const json report = parsed();
        const json fields = json::parse(expected).flatten();
        for (const auto& [pointer, value] : fields.items()) {
            EXPECT_EQ(report.at(json::json_pointer(pointer)), value) << pointer;
        }
    }

    Sandbox sandbox;
    Script script{trainer()};
    PoolId heap = script.pool({.name = "default"});
    server::CapturePtr capture;
};

TEST_F(ReportTest, SaysWhyTheLargestLeakHasNoSourceLine) {
    const Id bare = script.namedStack({{.function = "leak()"}, {.function = "main"}});
    script.allocate(script.site({.pool = heap, .stack = bare}), 100);
    open(script.end());
    EXPECT_THAT(text(), HasSubstr("build the program with -g"));
}

TEST_F(ReportTest, TextAnswersInOneScreen) {
    train();
    open(script.end());
    EXPECT_EQ(text(), R"(trainer: 9.00 ms, 11 events, complete
  pid 4242 on box: ./trainer --epochs 2
  Recording held threads up: 1 wait, 1.50 µs in all.
  malloc was not recorded, only what the app reported. Use tidemark run to record malloc too.

Memory: 6.07 KiB allocated in 5 blocks, 1.97 KiB freed
  Inside those, other pools allocated 3.00 KiB in 1 block.
  pool     kind      allocations     bytes      peak  reserved    at end  reserved
  cuda:0   device 0            1  4.00 KiB  4.00 KiB            4.00 KiB
  tensors  device 0            1  3.00 KiB  3.00 KiB  4.00 KiB  3.00 KiB  4.00 KiB
  default  host                4  2.07 KiB  2.05 KiB               100 B

Peak: 6.05 KiB at 4.00 ms
  3.00 KiB  50%  1 block   Model::forward  train.cpp:30  from main  "w" in tensors
  1.95 KiB  32%  1 block   parse           train.cpp:10  from main  in default
  1.00 KiB  17%  1 block   growCache       train.cpp:20  from main  unused in cuda:0
     100 B   2%  1 block   remember        train.cpp:40  from main  in default

Peak of each place: with its largest holder
  host      2.05 KiB  at 4.00 ms  95%  parse           train.cpp:10
  device 0  4.00 KiB  at 2.00 ms  75%  Model::forward  train.cpp:30

Leaks: 4.10 KiB in 3 blocks, never freed
  3.00 KiB  73%  1 block   Model::forward  train.cpp:30  "w" in tensors
                           main            main.cpp:9
  1.00 KiB  24%  1 block   growCache       train.cpp:20  unused in cuda:0
                           main            main.cpp:9
     100 B   2%  1 block   remember        train.cpp:40  in default
                           main            main.cpp:9
  No scan was made because an older version of Tidemark made this capture, so these blocks may be
  lost or still in use.

Busiest sites: by number of allocations, those inside other blocks too
  3 blocks  50%  1.97 KiB  parse           train.cpp:10  from main  in default
  1 block   17%  4.00 KiB  growCache       train.cpp:20  from main  in cuda:0
  1 block   17%  3.00 KiB  Model::forward  train.cpp:30  from main  "w" in tensors
  1 block   17%     100 B  remember        train.cpp:40  from main  in default

Zones: by total time
  zone  count    total     mean      max  allocated      peak
  step      2  6.00 ms  3.00 ms  4.00 ms   4.00 KiB  4.00 KiB

Anomalies: 3
  2 × unmatched free, first at 5.00 µs, address 0xbad, in pool default
    by  remember  train.cpp:40
        main      main.cpp:9
  1 × doubled address, at 6.00 µs, address 0x0, in pool default
     allocated by  Model::forward  train.cpp:30
                   main            main.cpp:9
    while held by  remember        train.cpp:40
                   main            main.cpp:9
)");
}

TEST_F(ReportTest, JsonHasTheAgreedFields) {
    train();
    open(script.end());
    const json report = parsed();
    expectFields(R"json({
        "complete": true,
        "total": {"allocations": 5, "frees": 3, "allocated_bytes": 6216, "freed_bytes": 2020,
                  "peak_bytes": 6196, "live_count": 2, "live_bytes": 4196,
                  "mean_lifetime_ns": 1000000},
        "places": [{"device": null, "peak_bytes": 2100}, {"device": 0, "peak_bytes": 4096}],
        "pools": [{"name": "default", "kind": "host", "device": null, "parent": null,
                   "peak_holders": [{"bytes": 2000}, {"bytes": 100}]},
                  {"name": "cuda:0", "kind": "device", "device": 0},
                  {"name": "tensors", "parent": "cuda:0", "reserved_bytes": 4096}],
        "leaks": [{"pool": "tensors", "label": "w", "count": 1, "bytes": 3072,
                   "stack": [{"line": 0}, {"function": "Model<float>::forward()",
                                           "file": "/src/train.cpp", "line": 30}]},
                  {"pool": "cuda:0", "label": "", "bytes": 1024, "unused_rest": true},
                  {"pool": "default", "bytes": 100}],
        "peak_holders": [{"bytes": 3072}, {"bytes": 2000}, {"bytes": 1024}, {"bytes": 100}],
        "busiest_sites": [{"count": 3, "bytes": 2020}],
        "zones": [{"name": "step", "count": 2, "total_ns": 6000000, "min_ns": 2000000,
                   "max_ns": 4000000, "allocated_bytes": 4096}],
        "anomaly_groups": [{"kind": "unmatched_free", "count": 2},
                           {"earlier_stack": [{"line": 0}, {"line": 40}]}]})json");
    EXPECT_EQ(report.at("findings"), json::array());
    EXPECT_EQ(report.at("anomalies"), json::parse(R"({
        "unmatched_frees": 2, "doubled_addresses": 1, "impossible_sizes": 0, "impossible_times": 0,
        "unmatched_scope_ends": 0, "ignored_pool_declarations": 0, "lost_events": 0})"));
}

TEST_F(ReportTest, TextCountsWhatItCuts) {
    for (std::uint32_t i = 1; i <= 20; ++i) {
        script.allocate(script.site({.pool = heap, .stack = stack("f()", i)}), i);
    }
    open(script.end());
    EXPECT_THAT(text(2), HasSubstr("and 18 more, 171 B\n"));
    EXPECT_EQ(parsed().at("leaks").size(), 20U);
}

TEST_F(ReportTest, JsonJoinsEachPoolsSmallestGroupsPastAThousand) {
    for (std::uint32_t i = 1; i <= 1003; ++i)
        script.allocate(script.site({.pool = heap, .label = script.text(std::to_string(i))}),
                        9 + i);
    script.allocate(script.site({.pool = script.pool({.name = "small"})}), 1);
    open(script.end());
    const json leaks = parsed().at("leaks");
    ASSERT_EQ(leaks.size(), 1002U);
    EXPECT_EQ(leaks[1000].at("pool"), "small");
    EXPECT_EQ(leaks[1001].at("joined_groups"), 3);
    EXPECT_EQ(leaks[1001].at("bytes"), 10 + 11 + 12);
}

TEST_F(ReportTest, TreesCountTheBranchesLeftOut) {
    for (const auto& [function, bytes] :
         {std::pair{"big()", 600}, {"less()", 300}, {"least()", 100}})
        script.allocate(script.site({.pool = heap, .stack = stack(function, 5)}), bytes);
    open(script.end());
    std::ostringstream out;
    const server::Question question{.description = "live", .tree = server::TreeOrder::TopDown};
    server::writeTextReport(out, *capture, {.top = 2, .question = question});
    EXPECT_THAT(out.str(), ::testing::EndsWith(R"(Blocks: 1000 B in 3 blocks, live
  1000 B  100%  3 blocks  main          main.cpp:9
   600 B   60%  1 block   ├ big         train.cpp:5
   300 B   30%  1 block   ├ less        train.cpp:5
   100 B   10%  1 block   └ and 1 more
)"));
}

TEST_F(ReportTest, TreesKeepTheUsersNamesWhole) {
    const Id name = script.text("layers[0]");
    script.allocate(script.site({.pool = heap,
                                 .stack = stack("f(int)", 5),
                                 .label = name,
                                 .owner = name,
                                 .zone = name}),
                    8);
    open(script.end());
    using enum server::Grouping;
    for (const server::Grouping grouping : {StackAndLabel, Label, Owner, Zone}) {
        std::ostringstream out;
        server::Question question{.tree = server::TreeOrder::BottomUp};
        question.grouping = grouping;
        server::writeTextReport(out, *capture, {.top = 2, .question = question});
        EXPECT_THAT(out.str(), AllOf(HasSubstr("layers[0]"), Not(HasSubstr("f(int)"))));
    }
}

TEST_F(ReportTest, FiltersAndSuppressesFindingsBeforeCuttingThem) {
    const PoolId mine = script.pool({.name = "mine"});
    const Id small = script.site({.pool = mine, .stack = stack("small()", 1)});
    std::vector<Id> large;
    for (std::uint32_t line = 1; line <= 12; ++line)
        large.push_back(script.site({.pool = heap, .stack = stack("known()", line)}));
    for (int round = 0; round < 100; ++round) {
        for (const Id site : large) script.allocate(site, 2 << 20);
        script.allocate(small, 1 << 20);
    }
    open(script.end());
    const auto expectOnlyMine = [](const server::Findings& findings) {
        ASSERT_EQ(findings.list.size(), 1U);
        EXPECT_EQ(findings.list[0].poolName, "mine");
        EXPECT_THAT(findings.caveats, ::testing::IsEmpty());
    };
    server::ReportOptions filtered;
    filtered.filter.pools = {mine};
    expectOnlyMine(server::Answers(*capture, filtered, false).findings());
    server::ReportOptions suppressing;
    suppressing.suppressions = {{"known"}};
    for (const server::ReportOptions& options : {filtered, suppressing}) {
        const auto growth = server::runCheck(*capture, {.noGrowth = true}, options).growth.value();
        expectOnlyMine(growth.findings);
        EXPECT_EQ(growth.suppressed.empty(), options.suppressions.empty());
    }
}

TEST_F(ReportTest, SaysThatBlocksAreOlderThanTheHistory) {
    script.allocate(script.site({.pool = heap, .counting = {.earlier = true}}), 8);
    open(script.end());
    expectFields(R"({"caveats": [{"kind": "earlier_blocks"}]})");
}

TEST_F(ReportTest, SaysWhatIsMissing) {
    script.allocate(script.site({.pool = heap}), 8);
    script.timeline().losses = {{1000, 7}};
    open(script.flush());
    EXPECT_THAT(text(), AllOf(HasSubstr("incomplete"), HasSubstr("7 events"),
                              HasSubstr("live when the capture was cut short")));
    EXPECT_EQ(parsed().at("complete"), false);
    EXPECT_EQ(parsed().at("anomalies").at("lost_events"), 7);
}

TEST_F(ReportTest, MarksEveryFigureOfASampledPool) {
    Process process = trainer();
    process.sampleBytes = 4096;
    Script app(process);
    const Id frames = app.namedStack({{.function = "f"}});
    const PoolId sampled = app.pool({.name = "malloc"});
    app.allocate(app.site({.pool = sampled, .stack = frames, .counting = {.weight = 64}}), 4096);
    app.allocate(app.site({.pool = app.pool({.name = "mmap"}), .stack = frames}), 8192);
    open(app.end());
    EXPECT_THAT(text(), AllOf(HasSubstr("Peak: ~12.0 KiB"), HasSubstr("~64 blocks"),
                              Not(HasSubstr(" 4.00 KiB  ")), Not(HasSubstr("~8.00"))));
    expectFields(R"({"total": {"estimated": true}, "caveats": [{"kind": "sampled"}],
        "pools": [{"estimated": true}, {"estimated": false}],
        "leaks": [{"estimated": false}, {"estimated": true, "count": 64}]})");
}

TEST_F(ReportTest, TellsWhatWasNotRecordedAndWhyTopDiffers) {
    script.allocate(script.site({.pool = heap}), 1 << 20);
    Timeline& timeline = script.timeline();
    timeline.info = {.pausedAllocations = 3, .droppedGpuRecords = 2};
    timeline.notices = {{0, "CUPTI is in use."}};
    const Id anonymous = script.text("Resident anon (MiB)");
    const Id reserved = script.text("Reserved (MiB)");
    timeline.counters = {
        {0, anonymous, 2}, {10, anonymous, 100}, {10, reserved, 200}, {20, anonymous, 3}};
    open(script.end());
    expectFields(R"({"resident": {"peak_anonymous_bytes": 104857600, "limit_bytes": null},
        "caveats": [{"kind": "paused"}, {"kind": "dropped_gpu_records"},
                    {"message": "CUPTI is in use."}, {"kind": "unseen"},
                    {"kind": "resident", "warning": false}]})");
    EXPECT_THAT(text(), AllOf(HasSubstr("3 allocations"), HasSubstr("CUPTI is in use."),
                              ::testing::ContainsRegex("99.0\\s+MiB"),
                              ::testing::ContainsRegex("has\\s+200\\s+MiB\\s+of\\s+reservations"),
                              Not(HasSubstr("mapped"))));
}

TEST_F(ReportTest, ExplainsADeviceAndItsFailures) {
    train();
    Timeline& timeline = script.timeline();
    timeline.snapshots = {{500'000, 0, 15'000, 16'384},
                          {5'000'000, 0, 6144, 16'384, 4096, 4096, 3072, 4096, 3072}};
    timeline.failures = {{6'000'000, 1, 3, stack("grow()", 50), 8192, 3072, 4096, 6144, 16'384}};
    open(script.end());
    expectFields(R"({
        "devices": [{"device": 0, "snapshots": [{"free_bytes": 15000}, {"reserved_use": 0.75}],
                     "fullest": {"used_bytes": 10240,
                                 "parts": [{"name": "tensors", "bytes": 3072},
                                           {"bytes": 1024, "unused_rest": true},
                                           {"bytes": 6144, "is_pool": false}]}}],
        "out_of_memory": [{"pool": "tensors", "bytes": 8192, "device_free_bytes": 6144,
                           "stack": [{"line": 0}, {"line": 50}]}]})");
    EXPECT_THAT(text(), AllOf(HasSubstr("Device 0: 10.0 KiB of 16.0 KiB in use"),
                              HasSubstr("Out of memory: 1 failed allocation"),
                              HasSubstr("3.00 KiB of 4.00 KiB reserved")));
}

TEST_F(ReportTest, SplitsThePeakByOwnerAndSumsMetrics) {
    for (const char* owner : {"activations/a", "activations/b", "parameters"})
        script.allocate(script.site({.pool = heap, .owner = script.text(owner)}), 100);
    const Id zone = script.text("step");
    const Id loss = script.text("loss");
    script.timeline().zones = {{0, 100, 1, zone}};
    script.timeline().metrics = {{10, 1, zone, loss, 1.5}, {20, 1, zone, loss, 0.5}};
    open(script.end());
    EXPECT_THAT(text(), AllOf(HasSubstr("By owner: activations 200 B, parameters 100 B\n"),
                              HasSubstr("Metrics")));
    EXPECT_EQ(parsed().at("pools").at(0).at("peak_owners").size(), 3U);
    expectFields(R"({"metrics": [{"zone": "step", "name": "loss", "count": 2, "mean": 1.0}]})");
}

TEST_F(ReportTest, UsersTextStaysText) {
    const std::string nasty = "\x1b[2J\r\n\"\\\u009b日" + std::string(200, 'x');
    Script app({1, 1, nasty, nasty, nasty});
    const PoolId pool = app.pool({.name = nasty});
    const Id frames = app.namedStack({{.function = nasty, .file = nasty, .line = 77}});
    app.allocate(app.site({.pool = pool, .stack = frames, .label = app.text(nasty + "\xff")}), 1);
    app.timeline().zones = {{0, 1, 1, app.text(nasty)}};
    app.timeline().anomalies = {{AnomalyKind::UnmatchedFree, 0, pool, 1, frames, 0, 1}};
    open(app.end());

    std::istringstream lines(text());
    for (std::string line; std::getline(lines, line);) {
        EXPECT_EQ(server::printable(line), line);
        EXPECT_LE(server::displayWidth(line), 100U) << line;
    }
    EXPECT_THAT(text(), HasSubstr(":77"));
    EXPECT_EQ(parsed().at("leaks").at(0).at("label"), nasty + "\ufffd");
}

}  // namespace
}  // namespace tidemark::test
