// Files that the real tools wrote, and real captures out and back in.
#include "imports.hpp"
#include "server/query/curves.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;

// Other people's files, which are no part of the repository.
class SampleFileTest : public ImportTest {
protected:
    void SetUp() override {
        if (!fs::exists(samples)) GTEST_SKIP() << samples << " is absent";
    }

    const fs::path samples = fs::path(SOURCE_ROOT) / "../shared/samples";
};

TEST_F(SampleFileTest, Snapshots) {
    EXPECT_EQ(open(samples / "torch-snapshot.pickle").anomalyCount(), 0U);
    EXPECT_EQ(figuresOf("torch:cuda:0"), (Figures{2057, 1155, 26252175360, 1227, 26252175360}));
    EXPECT_EQ(pool("torch:cuda:0").totals.earlierBlocks, 325U);
    EXPECT_EQ(pool("torch:cuda:0").totals.earlierBytes, 13663422464U);
    EXPECT_EQ(pool("cuda:0").totals.liveCount(), 700U);
    EXPECT_EQ(overview().total.liveBytes(), 26545750016U);
    EXPECT_THAT(notices(), Not(HasSubstr("history lacks")));

    open(samples / "torch-snapshot-no-history.pickle");
    EXPECT_EQ(figuresOf("torch:cuda:0"), (Figures{0, 0, 54660612100, 1202, 54660612100}));
    EXPECT_EQ(figuresOf("cuda:0"), (Figures{0, 0, 75902222336, 1457, 75902222336}));
}

TEST_F(SampleFileTest, Trace) {
    EXPECT_EQ(open(samples / "torch-profiler.pt.trace.json").anomalyCount(), 0U);
    EXPECT_EQ(figuresOf("torch:cuda:0"), (Figures{60, 60, 44040192, 0, 0}));
    EXPECT_EQ(figuresOf("torch:cpu"), (Figures{3, 3, 8, 0, 0}));
    EXPECT_EQ(overview().places.back().peakBytes, 94398464U);
    EXPECT_EQ(std::tie(overview().counts.steps, overview().counts.kernels), std::tuple(3U, 48U));
}

TEST_F(SampleFileTest, Dumps) {
    EXPECT_EQ(open(samples / "msmemscope.csv").anomalyCount(), 0U);
    EXPECT_EQ(figuresOf("PTA:0"), (Figures{20, 14, 20782080, 6, 8003584}));
    EXPECT_EQ(figuresOf("HAL:0"), (Figures{5, 1, 44758708, 4, 25884340}));

    // The figures that come with this one join host and device, and count unmatched frees as frees.
    const Replay replay = open(samples / "msmemscope-old.csv");
    const auto sumOver = [&](const std::string& allocator, const std::string& process) {
        Figures sum{};
        for (const server::PoolInfo& each : overview().pools) {
            const std::string& name = each.definition.name;
            if (!name.starts_with(allocator) || !name.ends_with(process + ")")) continue;
            const protocol::Totals& totals = each.totals;
            sum[0] += totals.allocations;
            sum[1] += totals.frees;
            sum[2] += allocator == "HAL" ? totals.liveBytes() : totals.peakBytes;  // at the end
            sum[3] += totals.liveCount();
            sum[4] += totals.liveBytes();
            for (const protocol::Anomaly& anomaly : replay.timeline.anomalies)
                if (anomaly.pool == each.definition.id) sum[1] += anomaly.count;
        }
        return sum;
    };
    EXPECT_EQ(sumOver("PTA", "2523738"), (Figures{226, 7, 3663360, 219, 3649536}));
    EXPECT_EQ(sumOver("HAL", "2523738"), (Figures{28, 4, 37031402, 25, 37031402}));
    EXPECT_EQ(sumOver("PTA", "2523740"), (Figures{15, 7, 123904, 12, 110080}));
    EXPECT_EQ(sumOver("HAL", "2523740"), (Figures{20, 5, 53387266, 17, 53387266}));
    EXPECT_EQ(unmatchedFrees(), 7U);
}

TEST_F(ImportTest, GivesHeaptracksOwnPeakAndLeaks) {
    shell(
        "heaptrack -o run sqlite3 :memory: 'CREATE TABLE t AS SELECT value, randomblob(value % "
        "300) b "
        "FROM generate_series(1, 20000); CREATE INDEX i ON t(b)' && mv run.* run");
    const std::string compressed = shell("head -c 1 run") == "\x1f" ? "run.gz" : "run.zst";
    fs::rename(sandbox / "run", sandbox / compressed);
    // Its summary is rounded, but the lines of its flame graphs add up exactly.
    const auto costOf = [&](const std::string& type) {
        return std::stoull(
            shell("heaptrack_print -f " + compressed +
                  " --disable-builtin-suppressions -F stacks --flamegraph-cost-type " + type +
                  " > /dev/null && awk '{ sum += $NF } END { print sum }' stacks"));
    };
    open(sandbox / compressed);
    EXPECT_EQ(overview().total.allocations, costOf("allocations"));
    EXPECT_EQ(overview().total.peakBytes, costOf("peak"));
    EXPECT_EQ(overview().total.liveBytes(), costOf("leaked"));
    EXPECT_TRUE(overview().complete());
}

TEST_F(ImportTest, GivesTheProfilersOwnPeakAndLeaks) {
    if (!fs::exists(TORCH_PYTHON)) GTEST_SKIP() << TORCH_PYTHON << " is absent";
    write(R"(import gzip, json, torch
from torch.profiler import profile, schedule
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 8))
optimizer, kept = torch.optim.Adam(model.parameters()), []
with profile(profile_memory=True, with_stack=True, schedule=schedule(wait=0, warmup=0, active=9)) as p:
    for step in range(3):
        if step: p.step()
        kept.append(model(torch.ones(32, 64)))
        kept[-1].sum().backward()
        optimizer.step()
p.export_chrome_trace('trace.json.gz')
events = [e for e in json.load(gzip.open('trace.json.gz'))['traceEvents'] if e['name'] == '[memory]']
totals = [e['args']['Total Allocated'] for e in sorted(events, key=lambda e: e['ts'])]
print(f"peak={max(totals)} live={totals[-1]} made={sum(e['args']['Bytes'] > 0 for e in events)}")
)",
          "train.py");
    const std::string told = shell(TORCH_PYTHON " train.py");
    EXPECT_EQ(open(sandbox / "trace.json.gz").anomalyCount(), 0U);
    EXPECT_EQ(overview().total.peakBytes, testing::figureIn(told, "peak"));
    EXPECT_EQ(overview().total.liveBytes(), testing::figureIn(told, "live"));
    EXPECT_EQ(overview().total.allocations, testing::figureIn(told, "made"));
    EXPECT_EQ(overview().counts.steps, 3U);
}

class RoundTripTest : public ImportTest {
protected:
    std::string tidemark(const std::string& arguments) const {
        return shell(TIDEMARK_COMMAND " " + arguments);
    }

    void expectTheSameBack(const std::string& file) {
        SCOPED_TRACE(file);
        // The export of one process has no place in a job.
        const std::string withoutJob =
            " | jq -e 'del(.job, .processes, .name, .parent_pid, .state, .exit_status, .signal, "
            ".offset_ns, .bytes_at_job_peak, .resident_bytes_at_job_peak)'";
        const std::string report = tidemark("report --json '" + file + "'" + withoutJob);
        tidemark("export '" + file + "' --format jsonl -o out.jsonl");
        EXPECT_EQ(tidemark("report --json out.jsonl" + withoutJob), report);

        session = server::Session::open(sandbox / file);
        session->wait();
        const server::Overview original = overview();
        tidemark("export '" + file + "' --format events-csv -o events.csv");
        open(sandbox / "events.csv");
        EXPECT_EQ(overview().complete(), original.complete());
        EXPECT_EQ(overview().total.liveBytes(), original.total.liveBytes());
        if (!original.gaps.empty()) return;
        for (const server::PoolInfo& each : original.pools)
            EXPECT_EQ(pool(each.definition.name).totals, each.totals) << each.definition.name;
        EXPECT_EQ(overview().anomalyCounts, original.anomalyCounts);

        tidemark("export '" + file + "' --format timeline-csv -o timeline.csv");
        open(sandbox / "timeline.csv");
        EXPECT_EQ(overview().total.peakBytes, original.total.peakBytes);
        EXPECT_EQ(overview().total.liveBytes(), original.total.liveBytes());
    }
};

TEST_F(RoundTripTest, Fixtures) {
    for (const fs::directory_entry& fixture :
         fs::directory_iterator(SOURCE_ROOT "/tests/fixtures")) {
        fs::copy_file(fixture, sandbox / fixture.path().filename());
        expectTheSameBack(fixture.path().filename());
    }
}

TEST_F(RoundTripTest, Scenarios) {
    for (const std::string name : {"everyMacro", "mistakes", "arenas", "offsetPools", "sizesAlone",
                                   "ownerChanges", "deviceWork", "pauses"}) {
        testing::run({TIDEMARK_SCENARIO, name, "0"},
                     {{"TIDEMARK_OUTPUT", sandbox / name}, {"TIDEMARK_LISTEN", "off"}});
        expectTheSameBack(name);
    }
}

TEST_F(RoundTripTest, SpacesAroundALabel) {
    write(R"({"type":"alloc","size":8,"label":"\u00a0a\u00a0b\u3000"})");
    for (const std::string format : {"events-csv", "timeline-csv"}) {
        tidemark("export input -o out.csv --format " + format);
        EXPECT_EQ(open(sandbox / "out.csv").live.at(1).label, "\u00a0a\u00a0b\u3000") << format;
    }
}

TEST_F(RoundTripTest, TrimmedWithTheOutlineOfWhatWasDropped) {
    const std::string totals =
        R"("allocations":2,"frees":2,"allocated_bytes":70,"freed_bytes":70,"peak_bytes":60})";
    const std::string spike = R"("begin":1000,"end":2000,"max":60})";
    const std::string trimmed =
        R"({"type":"site","id":1}{"type":"gap","kind":"trimmed","events_missing":true}
{"type":"checkpoint","time":9000,"next_block":3}
{"type":"checkpoint_end","total":{)" +
        totals + R"(,"pools":[{)" + totals + R"(],"places":[{"device":-1,)" + totals +
        R"(],"outline":[{"pool":"default",)" + spike + R"(,{"device":-1,)" + spike + ",{" + spike +
        R"(]}
{"type":"alloc","time":9500,"site":1,"size":7}{"type":"end"})";
    for (const std::uint64_t keepBytes : {0, 1 << 20}) {
        write(R"({"type":"process","keep_bytes":)" + std::to_string(keepBytes) + "}" + trimmed);
        tidemark("import input -o kept.tide");
        expectTheSameBack("kept.tide");
        session = server::Session::open(sandbox / "out.jsonl");
        session->wait();
        EXPECT_EQ(overview().process.keepBytes, std::max<std::uint64_t>(keepBytes, 1));
        EXPECT_EQ(overview().gaps.at(0).kind, server::Gap::Kind::Trimmed);
        const server::Curve curve = server::memoryCurve(*session->capture(), {}, {{0, 9000}, 3});
        EXPECT_EQ(std::tie(curve[0].max, curve[1].known, curve[1].max), std::tuple(60, true, 0));
    }
}

TEST_F(RoundTripTest, SampledAndCutShort) {
    tidemark(
        "run --sample 4096 -o sampled.tide -- /usr/bin/python3 -c 'x = [bytes(n) for n in "
        "range(2000)]'");
    expectTheSameBack("sampled.tide");
    shell("head -c -100 " SOURCE_ROOT "/tests/fixtures/format-1.tide > cut.tide");
    expectTheSameBack("cut.tide");
}

}  // namespace
}  // namespace tidemark::test
