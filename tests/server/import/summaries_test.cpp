// Files that have sums or samples in place of blocks, made by massif, jemalloc and PyTorch.
#include "imports.hpp"

namespace tidemark::test {
namespace {

class SummaryTest : public ImportTest {
protected:
    // At its peak it holds 4,000,000 B from table, 300,000 B from work, and 10,000 B from each of
    // the calls of leak: 300 of them, or as many as its argument says.
    void buildProgram() const {
        write(R"(#include <stdlib.h>
void* volatile kept;
__attribute__((noinline)) void table(void) { kept = malloc(4000000); }
__attribute__((noinline)) void leak(void) { kept = malloc(10000); }
__attribute__((noinline)) void work(void) { kept = malloc(300000); free(kept); kept = 0; }
int main(int count, char** words) {
    const int leaks = count > 1 ? atoi(words[1]) : 300;
    table();
    for (int round = 0; round < 300; ++round) {
        if (round < leaks) leak();
        work();
    }
    return 0;
})",
              "app.c");
        shell("cc -g -O1 app.c -o app");
    }

    void runMassif(const std::string& options, const std::string& output = "out",
                   const std::string& argument = "") const {
        shell("valgrind -q --tool=massif --massif-out-file=" + output + " " + options + " ./app " +
              argument);
    }

    void runJemalloc(const std::string& options, const std::string& output,
                     const std::string& argument = "") const {
        shell(
            "LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true,prof_final:true,prof_prefix:made," +
            options + " ./app " + argument + " && mv made.*.f.heap " + output);
    }

    // One line of what jq makes of a report.
    std::string ask(const std::string& arguments, const std::string& filter) const {
        return answerTo(arguments + " --json | jq -cj '" + filter + "'");
    }

    // The bytes of each innermost function, as in {"table":4000000}.
    static std::string byFunction(const std::string& list) {
        return list +
               " | map(select(.stack[0].file | values | endswith(\"app.c\")) | "
               "{(.stack[0].function): .bytes}) | add";
    }

    std::uint64_t msPrintsPeak() const {
        return std::stoull(shell(
            R"(ms_print out | tr -d , | awk 'NF == 6 && /^ *[0-9]+ +[0-9]+ / && $3 > most { most = $3 } END { printf "%d", most }')"));
    }

    std::string pprofTypesOf(const std::string& file) const {
        answerTo("export " + file + " --format pprof -o types.pb.gz");
        return shell(
            "zcat types.pb.gz | grep -aoE '(alloc|inuse|peak)_(objects|space)' | tr '\\n' ' '");
    }

    void expectSameReportFromJsonl(const std::string& file) const {
        answerTo("export " + file + " --format jsonl -o again.jsonl");
        EXPECT_EQ(answerTo("report again.jsonl --json"), answerTo("report " + file + " --json"));
    }
};

TEST_F(SummaryTest, GivesMassifsOwnPeakInEachUnitOfTime) {
    buildProgram();
    for (const auto& [unit, name] :
         {std::pair("i", "instructions"), {"ms", "ns"}, {"B", "bytes"}}) {
        SCOPED_TRACE(unit);
        runMassif(std::string("--peak-inaccuracy=0 --time-unit=") + unit);
        EXPECT_EQ(open(sandbox / "out").anomalyCount(), 0U);
        EXPECT_EQ(overview().total.peakBytes, msPrintsPeak());
        EXPECT_EQ(pool("malloc").totals.peakBytes, 7'300'000U);
        EXPECT_EQ(ask("report out", byFunction(".peak_holders")),
                  R"({"table":4000000,"leak":3000000,"work":300000})");
        EXPECT_EQ(ask("report out", ".time_unit"), name);
        // An earlier snapshot may have the same bytes as the one that massif marks as its peak.
        const std::uint64_t time = std::stoull(shell(
            R"(awk -F= '/^time=/ { time = $2 } /^mem_heap_B=/ { heap = $2 } /^mem_heap_extra_B=/ && heap + $2 > most { most = heap + $2; first = time } END { print first }' out)"));
        // Snapshots of one millisecond follow each other a little apart.
        EXPECT_NEAR(overview().total.peakTime, name == std::string("ns") ? time * 1'000'000 : time,
                    10'000);
    }
    EXPECT_EQ(ask("report out", ".peak_holders[0].stack[:2] | map([.function, .line])"),
              R"([["table",3],["main",8]])");
    expectSameReportFromJsonl("out");
}

TEST_F(SummaryTest, CountsMassifsStacksAndPages) {
    buildProgram();
    runMassif("--stacks=yes");
    open(sandbox / "out");
    EXPECT_EQ(overview().total.peakBytes, msPrintsPeak());
    EXPECT_EQ(std::to_string(pool("stacks").totals.peakBytes) + "\n",
              shell("sed -n s/mem_stacks_B=//p out | sort -n | tail -1"));

    runMassif("--pages-as-heap=yes");
    open(sandbox / "out");
    EXPECT_EQ(pool("pages").totals.peakBytes, msPrintsPeak());
    EXPECT_THAT(answerTo("report out"), HasSubstr("table"));
}

TEST_F(SummaryTest, InventsNothingThatMassifDoesNotKnow) {
    buildProgram();
    runMassif("");
    EXPECT_EQ(ask("report out",
                  "[.total | .allocations, .allocated_bytes, .live_count, .mean_lifetime_ns] + "
                  "[.peak_holders[0].count, .leaks, .busiest_sites]"),
              "[null,null,null,null,null,[],[]]");
    const std::string report = answerTo("report out");
    EXPECT_THAT(report, HasSubstr("Leaks: not known"));
    EXPECT_THAT(report, ::testing::ContainsRegex("Peak: [0-9.]+ MiB at [0-9,]+ instr"));
    EXPECT_THAT(report, Not(::testing::ContainsRegex("[0-9] block")));
    EXPECT_THAT(answerTo("check out --max-leaked 1G"),
                AllOf(HasSubstr("FAILED (leaks not judged"), Not(HasSubstr("running")),
                      Not(HasSubstr("0 B is within"))));
    for (const std::string weight : {"count", "allocated"})
        EXPECT_THAT(answerTo("export out --format folded -o f --by " + weight + "; echo status $?"),
                    AllOf(HasSubstr("does not tell"), HasSubstr("status 2")));
    EXPECT_FALSE(std::filesystem::exists(sandbox / "f"));
    EXPECT_EQ(pprofTypesOf("out"), "inuse_space peak_space ");
    EXPECT_THAT(answerTo("report out --metric allocated"),
                HasSubstr("does not tell how much was allocated"));
}

TEST_F(SummaryTest, FindsGrowthAndDifferencesInMassifFiles) {
    buildProgram();
    runMassif("--peak-inaccuracy=0 --time-unit=B", "grows");
    runMassif("--peak-inaccuracy=0 --time-unit=B", "level", "20");
    EXPECT_EQ(ask("check grows --no-growth", "[.passed, .growth.findings[0].stack[0].function]"),
              R"([false,"leak"])");
    EXPECT_EQ(ask("report grows --filter leak", ".findings | map(.kind)"), R"(["growth"])");
    EXPECT_EQ(ask("check level --no-growth --max-peak 5M", ".verdict"), "passed");
    EXPECT_EQ(ask("diff level grows",
                  ".peak_holders[0] | [.stack[0].function, .bytes_change, .count_change]"),
              R"(["leak",2800000,null])");
    EXPECT_EQ(ask("diff level grows", ".leaks[0] | [.stack[0].function, .bytes_change]"),
              R"(["leak",2800000])");
}

TEST_F(SummaryTest, ReportsGrowthOfMassifsOverheadOnlyIfNoSiteExplainsIt) {
    const auto growth = [&](int heapPerSnapshot) {
        std::ostringstream file;
        file << "desc: (none)\ncmd: ./app\ntime_unit: ms\n";
        for (int number = 0; number < 40; ++number) {
            const int bytes = 1000 + number * heapPerSnapshot;
            file << "snapshot=" << number << "\ntime=" << number * 100 << "\nmem_heap_B=" << bytes
                 << "\nmem_heap_extra_B=" << number * 100'000
                 << "\nmem_stacks_B=0\nheap_tree=detailed\nn1: " << bytes
                 << " (heap)\n n0: " << bytes << " 0x1: f (app.c:1)\n";
        }
        write(file.str());
        return ask("report input", R"(.findings | map([.pool, (.advice | test("^Free"))]))");
    };
    EXPECT_EQ(growth(100'000), R"([["malloc",true]])");
    EXPECT_EQ(growth(0), R"([["malloc overhead",false]])");
}

TEST_F(SummaryTest, NamesOnlyAMarkThatTheMassifFileHas) {
    buildProgram();
    runMassif("");
    open(sandbox / "out");
    const std::string notice = notices();
    const std::size_t start = notice.find('"') + 1;
    const std::string mark = notice.substr(start, notice.find('"', start) - start);
    EXPECT_EQ(ask("report out --at 'mark:" + mark + "'", ".selection.groups[0].bytes"), "4000000");

    shell("valgrind -q --tool=massif --massif-out-file=idle /bin/true");
    open(sandbox / "idle");
    EXPECT_EQ(notices(), "massif took only one snapshot. The file has no call stacks.\n");
}

TEST_F(SummaryTest, FitsTheStacksOfADetailedSnapshotToTheOthers) {
    const auto snapshot = [](int number, int bytes, const std::string& tree) {
        return "snapshot=" + std::to_string(number) + "\ntime=" + std::to_string(number) +
               "\nmem_heap_B=" + std::to_string(bytes) +
               "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=" + tree;
    };
    const std::string file = "desc: (none)\ncmd: ./app\ntime_unit: ms\n" +
                             snapshot(1, 100,
                                      "detailed\nn2: 100 (heap)\n n0: 99 0x1: f (app.c:1)\n n0: 1 "
                                      "in 1 place, below massif's threshold (1.00%)\n") +
                             snapshot(2, 150, "empty\n") + snapshot(3, 60, "empty\n");
    open(write(file));
    const std::string rows = ".selection.groups | map([.stack[0].function // .label, .bytes])";
    EXPECT_EQ(ask("report input --at 2ms", rows),
              R"([["f",99],["between detailed snapshots",50],["below massif's threshold",1]])");
    EXPECT_EQ(ask("report input --at end", rows), R"([["f",59],["between detailed snapshots",1]])");
    EXPECT_THAT(notices(), HasSubstr("The highest snapshot, number 2, has no call stacks"));

    open(write(file.substr(0, file.rfind("mem_heap_extra") - 2)));
    EXPECT_EQ(std::tuple(overview().ended, overview().total.liveBytes()), std::tuple(false, 150U));
}

TEST_F(SummaryTest, GivesJeprofsOwnEstimates) {
    buildProgram();
    runJemalloc("lg_prof_sample:16,prof_accum:true", "a.f.heap");
    const auto jeprofs = [&](const std::string& option, const std::string& row) {
        return std::stod(
            shell("jeprof --text --show_bytes " + option + " app a.f.heap | awk '" + row + "'"));
    };
    const std::string total = "/^Total/ { print $2 }";
    open(sandbox / "a.f.heap");
    // Each rounds the figures of its few stacks.
    EXPECT_NEAR(overview().total.liveBytes(), jeprofs("--inuse_space", total), 4);
    EXPECT_NEAR(overview().total.liveCount(), jeprofs("--inuse_objects", total), 4);
    EXPECT_NEAR(overview().total.allocatedBytes, jeprofs("--alloc_space", total), 4);
    EXPECT_NEAR(overview().total.allocations, jeprofs("--alloc_objects", total), 4);
    EXPECT_NEAR(std::stod(ask("report a.f.heap", byFunction(".leaks") + " | .leak")),
                jeprofs("--inuse_space", "$NF == \"leak\" { print $1 }"), 1);
    EXPECT_EQ(ask("report a.f.heap",
                  "[.complete, .total.estimated, .total.mean_lifetime_ns, .total.peak_time_ns, "
                  ".findings]"),
              "[true,true,null,null,[]]");
    EXPECT_THAT(answerTo("check a.f.heap --max-peak 1G"), HasSubstr("the file is one instant"));
    EXPECT_EQ(ask("check a.f.heap --max-unfreed 1G", ".verdict"), "passed");
    expectSameReportFromJsonl("a.f.heap");
}

// jemalloc counts the size class of a block: 4 MiB for the table, and 10,240 B for each leak.
TEST_F(SummaryTest, GivesExactFiguresIfJemallocSamplesEveryBlock) {
    buildProgram();
    runJemalloc("lg_prof_sample:0", "before.heap", "100");
    runJemalloc("lg_prof_sample:0", "after.heap");
    EXPECT_EQ(ask("report after.heap", byFunction(".reachable")),
              R"({"table":4194304,"leak":3072000})");
    EXPECT_EQ(ask("report after.heap",
                  "[.total.estimated, .total.allocations, .leaks, .reachable[1].count, "
                  ".reachable[1].stack[0].line]"),
              "[false,null,[],300,4]");
    EXPECT_EQ(ask("diff before.heap after.heap",
                  ".peak_holders | map([.stack[0].function, .bytes_change, .count_change])"),
              R"([["leak",2048000,200]])");

    EXPECT_THAT(answerTo("export after.heap --format folded -o -"), HasSubstr("leak 3072000\n"));
    EXPECT_THAT(answerTo("export after.heap --format folded --by peak -o -"),
                HasSubstr("does not tell the peak"));
    EXPECT_EQ(pprofTypesOf("after.heap"), "inuse_objects inuse_space ");

    shell("touch -d '1 hour' app");
    open(sandbox / "after.heap");
    EXPECT_THAT(overview().symbolProblems,
                Contains(HasSubstr("app was changed after the profile")));
    EXPECT_THAT(answerTo("report after.heap"), Not(HasSubstr("table")));
}

TEST_F(SummaryTest, GivesTheFiguresOfPyTorchsMemoryTimeline) {
    if (!std::filesystem::exists(TORCH_PYTHON)) GTEST_SKIP() << TORCH_PYTHON << " is absent";
    write(R"(import gzip, itertools, json, torch
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 8))
optimizer = torch.optim.Adam(model.parameters())
with torch.profiler.profile(profile_memory=True, record_shapes=True, with_stack=True) as p:
    for step in range(3):
        optimizer.zero_grad()
        model(torch.ones(32, 64)).sum().backward()
        optimizer.step()
for name in 'plot.json', 'plot.json.gz', 'events.raw.json.gz':
    p.export_memory_timeline(name, 'cpu')
p.export_memory_timeline('none.json', 'cuda:0')
plot = [sum(row) for row in json.load(open('plot.json'))[1]]
events = json.load(gzip.open('events.raw.json.gz'))
print(max(plot), plot[-1], max(itertools.accumulate(e[2] for e in events)), sum(e[1] == 2 for e in events),
      sum(w.nbytes for w in model.parameters())))",
          "train.py");
    std::uint64_t plotPeak = 0, last = 0, peak = 0, made = 0, weights = 0;
    std::istringstream(shell(TORCH_PYTHON " train.py")) >> plotPeak >> last >> peak >> made >>
        weights;
    for (const std::string name : {"plot.json", "plot.json.gz", "events.raw.json.gz"}) {
        SCOPED_TRACE(name);
        const bool isRaw = name.starts_with("events");
        EXPECT_EQ(open(sandbox / name).anomalyCount(), 0U);
        EXPECT_EQ(overview().total.peakBytes, isRaw ? peak : plotPeak);
        EXPECT_EQ(overview().total.liveBytes(), last);
        EXPECT_EQ(ask("report " + name, ".total.allocations"),
                  isRaw ? std::to_string(made) : "null");
        // Adam keeps two tensors and a step count of 4 bytes for each of the 4 parameters.
        EXPECT_EQ(ask("report " + name,
                      ".reachable | map({(.label): .bytes}) | add | [.parameter, .gradient, "
                      ".optimizer_state]"),
                  "[" + std::to_string(weights) + "," + std::to_string(weights) + "," +
                      std::to_string(2 * weights + 16) + "]");
    }
    open(sandbox / "none.json");
    EXPECT_THAT(notices(), HasSubstr("The timeline is empty"));
}

TEST_F(SummaryTest, SaysWhatToOpenInPlaceOfALookAlike) {
    EXPECT_THAT(
        faultOf(write("<html>\n<head><title>GPU Memory Timeline HTML</title></head>")),
        HasSubstr("holds only a picture; export again with a name that ends in .raw.json.gz"));
    buildProgram();
    runMassif("");
    EXPECT_THAT(faultOf(write(shell("ms_print out"))), HasSubstr("this is the output of ms_print"));
    for (const std::string name : {"xtree.ms", "xtree.kcg"}) {
        runMassif("--xtree-memory=full --xtree-memory-file=" + name);
        EXPECT_THAT(faultOf(sandbox / name),
                    AllOf(HasSubstr("xtree reports"), HasSubstr("open the massif.out file")));
    }
}

}  // namespace
}  // namespace tidemark::test
