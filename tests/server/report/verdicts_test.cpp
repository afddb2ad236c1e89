// What the readers make of pointer scans, on streams that are written by hand.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <sstream>

#include "server/analysis/leaks/holder_tree.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/output/report/report.hpp"
#include "server/query/histograms.hpp"
#include "server/query/tree.hpp"
#include "stream_writer.hpp"

namespace tidemark::server::test {
namespace {

using protocol::HeapScan;
using protocol::Reach;
using protocol::ScanMoment;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr PoolId kMacroPool = 1;
constexpr PoolId kMallocPool = 2;
constexpr PoolId kTensorPool = 3;
constexpr PoolId kMappingPool = 4;

// A stream whose scans are made from a holder for each block.
class ScannedStream : public StreamWriter {
public:
    ScannedStream() {
        pool({kMallocPool, "malloc"});
        pool({.id = kTensorPool, .name = "torch:cpu", .parent = kMallocPool});
        pool({kMappingPool, "mmap"});
    }

    std::size_t siteIn(const std::string& function, PoolId inPool = kMallocPool) {
        const std::uint64_t offset = model.sites.size();
        addSymbols({{{1, offset, function, "app.cpp", static_cast<std::uint32_t>(10 * offset)}}});
        return site("", inPool, stack({offset}));
    }

    std::size_t make(std::size_t ofSite, std::uint64_t size) {
        now += 1000;
        return allocate(ofSite, size, (model.blocks.size() + 1) << 24);
    }

    Id idOf(std::size_t ofSite) const { return model.sites[ofSite].id; }

    // `held` has each block's holder, by the block's place in the model.
    HeapScan scanOf(ScanMoment moment, std::vector<protocol::Holder> holders,
                    const std::map<std::size_t, HolderNumber>& held) {
        now += 1000;
        HeapScan made{{now, 2'000'000, moment, model.blocks.size() + 1}, std::move(holders)};
        for (const auto& [place, holder] : held) {
            const ModelBlock& block = model.blocks[place];
            if (made.runs.empty() || made.runs.back().holder != holder)
                made.runs.push_back({block.id, holder});
            made.shares.push_back({holder, idOf(block.site), 1, block.size});
            for (HolderNumber up = holder; up != 0; up = made.holders[up - 1].parent) {
                ++made.holders[up - 1].count;
                made.holders[up - 1].bytes += block.size;
            }
        }
        now += 1000;
        return made;
    }
};

// ---- Against a model ----

// By label, verdict, cycle and holder: the blocks and their bytes.
using VerdictSums = std::map<std::tuple<std::string, Verdict, bool, std::string>,
                             std::pair<std::uint64_t, std::uint64_t>>;

struct JudgedBlock {
    ModelBlock block;
    std::uint64_t ownBytes = 0;  // less those of the block inside it
    Standing standing;
};

class RandomScan {
public:
    explicit RandomScan(unsigned seed) : random_(seed) {
        for (std::uint32_t number = 0; number < 6; ++number)
            stream.add({.label = "heap" + std::to_string(number),
                        .pool = kMallocPool,
                        .counting = {.weight = number < 2 ? 8U : 1U}});
        const std::size_t lender = stream.site("lender", kMallocPool);
        const std::array inner{stream.site("tensor", kTensorPool, 0, lender),
                               stream.site("arena", kMacroPool, 0, lender)};
        chooseHolders();
        for (int round = 0; round < 300; ++round) {
            const std::size_t site = 1 + random_() % lender;
            const std::size_t block = stream.make(site, 64 * (2 + random_() % 50));
            if (random_() % 4 == 0) {
                stream.release(block);
                continue;
            }
            const HolderNumber holder = 1 + random_() % holders_.size();
            hold(block, holder);
            if (site != lender) continue;
            live.back().ownBytes -= 64;
            hold(stream.allocate(inner[random_() % 2], 64, live.back().block.address), holder);
        }
        const HeapScan scan = stream.scanOf(ScanMoment::AtExit, holders_, held_);
        const ModelBlock& late = stream.model.blocks[stream.make(3, 640)];
        live.push_back({late, late.size, {Verdict::Reachable}});
        stream.checkpoint();
        stream.scan(scan);
        stream.end();
    }

    ScannedStream stream;
    std::vector<JudgedBlock> live;

private:
    void chooseHolders() {
        for (HolderNumber number = 1; number <= 8; ++number) {
            const auto parent = static_cast<HolderNumber>(random_() % number);
            const bool isNamed = parent == 0 || random_() % 2 == 0;
            const std::string name = isNamed ? "variable" + std::to_string(number) : "";
            holders_.push_back(
                {.parent = parent, .name = name, .site = isNamed ? 0 : stream.idOf(1)});
            standings_.push_back(
                {Verdict::Reachable, false, isNamed ? name : standings_[parent - 1].heldBy});
        }
        for (const bool inCycle : {false, true}) {
            holders_.push_back({.reach = Reach::Lost, .inCycle = inCycle});
            standings_.push_back({Verdict::Lost, inCycle});
            for (const std::size_t through : {2, 3}) {
                holders_.push_back(
                    {0, Reach::LostIndirectly, inCycle, "", "", stream.idOf(through)});
                standings_.push_back({Verdict::LostIndirectly, inCycle});
            }
        }
    }

    void hold(std::size_t place, HolderNumber holder) {
        const ModelBlock& block = stream.model.blocks[place];
        const bool isScanned = stream.model.sites[block.site].pool != kMacroPool;
        if (isScanned) held_[place] = holder;
        live.push_back({block, block.size, isScanned ? standings_[holder - 1] : Standing{}});
    }

    std::mt19937 random_;
    std::vector<protocol::Holder> holders_;
    std::vector<Standing> standings_;
    std::map<std::size_t, HolderNumber> held_;
};

VerdictSums sumsIn(const Leaks& leaks) {
    VerdictSums sums;
    for (const Holders* list : {&leaks.leaked, &leaks.reachable})
        for (const HolderGroup& group : list->groups) {
            const auto& [verdict, inCycle, heldBy] = group.standing.value();
            EXPECT_EQ(verdict == Verdict::Reachable, list == &leaks.reachable);
            EXPECT_TRUE(
                sums.try_emplace({group.label, verdict, inCycle, heldBy}, group.count, group.bytes)
                    .second);
        }
    return sums;
}

void expectAsInTheModel(const RandomScan& model, const Capture& capture, const BlockSet& set) {
    VerdictSums expected;
    std::uint64_t leakedCount = 0;
    std::uint64_t leakedBytes = 0;
    for (const auto& [block, bytes, standing] : model.live) {
        const ModelSite& site = model.stream.model.sites[block.site];
        if (block.size / site.counting.weight < set.filter.minSize ||
            (set.kind == BlockSet::Kind::LeakedInRange && !set.range.contains(block.start)))
            continue;
        auto& sum = expected[{site.label, standing.verdict, standing.inCycle, standing.heldBy}];
        sum = {sum.first + site.counting.weight, sum.second + bytes};
        if (standing.verdict == Verdict::Reachable) continue;
        leakedCount += site.counting.weight;
        leakedBytes += bytes;
    }
    const Leaks leaks = findLeaks(capture, {}, set);
    EXPECT_EQ(sumsIn(leaks), expected);
    EXPECT_TRUE(std::ranges::is_sorted(
        leaks.leaked.groups, {}, [](const HolderGroup& group) { return group.standing->verdict; }));

    const Leaks few = findLeaks(capture, {}, set, Grouping::StackAndLabel, {}, {1});
    std::set<std::pair<PoolId, Verdict>> seen;
    std::vector<std::uint64_t> firstKeys;
    for (const HolderGroup& group : leaks.leaked.groups)
        if (seen.emplace(group.pool, group.standing->verdict).second)
            firstKeys.push_back(group.key);
    EXPECT_TRUE(std::ranges::equal(few.leaked.groups, firstKeys, {}, &HolderGroup::key));
    EXPECT_EQ(few.leaked.groupCount(), leaks.leaked.groups.size());
    EXPECT_EQ(few.leaked.bytes, leakedBytes);
    EXPECT_EQ(findHolders(capture, narrowedToLeaks(capture, {}, set), Grouping::Pool).bytes,
              leakedBytes);

    const BlockSet leaked = narrowedTo(set, leaks.leaked);
    EXPECT_EQ(buildTree(capture, leaked, {}).nodes.front().bytes, leakedBytes);
    EXPECT_EQ(findHistograms(capture, leaked).unfreedCount, leakedCount);
    for (const Grouping grouping : {Grouping::Pool, Grouping::Thread, Grouping::Holder}) {
        const Leaks other = findLeaks(capture, {}, set, grouping);
        EXPECT_EQ(other.leaked.bytes, leakedBytes);
        EXPECT_EQ(other.reachable.bytes, leaks.reachable.bytes);
        EXPECT_EQ(findHolders(capture, narrowedTo(set, other.leaked), Grouping::Label).bytes,
                  leakedBytes);
    }
}

TEST(Verdicts, AreRightBlockByBlock) {
    for (unsigned seed = 0; seed < 12; ++seed) {
        SCOPED_TRACE(seed);
        const RandomScan model(seed);
        const Chunks& chunks = model.stream.chunks;
        const std::size_t checkpoint = placesOf(chunks, ChunkKind::CheckpointStart).back();
        for (const CapturePtr& capture :
             {captureOf(chunks), captureOf(without(chunks, 1, checkpoint))}) {
            expectAsInTheModel(model, *capture, {});
            expectAsInTheModel(model, *capture, {BlockSet::Kind::LeakedInRange, {90'000, 200'000}});
            expectAsInTheModel(model, *capture, {.filter = {.minSize = 300}});
            const Leaks leaks = findLeaks(*capture);
            EXPECT_EQ(leaks.leaked.bytes + leaks.reachable.bytes,
                      overviewOf(*capture).total.liveBytes());
        }
    }
}

// ---- One small program ----

// Its cache is freed by a destructor. It loses a list, a cycle, and one block of the table's site.
class ScannedProgram : public ::testing::Test {
protected:
    ScannedProgram() {
        stream.release(entry);
        exit =
            stream.scanOf(ScanMoment::AtExit,
                          {{.name = "table", .where = "a global variable of app"},
                           {.reach = Reach::Lost},
                           {.reach = Reach::LostIndirectly, .site = stream.idOf(heads)},
                           {.reach = Reach::Lost, .inCycle = true},
                           {.name = "server", .where = "a global variable of app"}},
                          {{table, 1}, {stray, 2}, {head, 2}, {tail, 3}, {ring, 4}, {server, 5}});
    }

    CapturePtr finish() {
        stream.scan(before);
        stream.scan(exit);
        stream.end();
        return captureOf(stream.chunks);
    }

    static std::string textOf(const Capture& capture) {
        std::ostringstream text;
        writeTextReport(text, capture);
        return text.str();
    }

    static nlohmann::json jsonOf(const Capture& capture) {
        std::ostringstream text;
        writeJsonReport(text, capture);
        return nlohmann::json::parse(text.str());
    }

    static SiteIndex indexOf(const Capture& capture, std::size_t block) {
        return findBlock(capture, block + 1).value().site;
    }

    ScannedStream stream;
    std::size_t tables = stream.siteIn("loadTable");
    std::size_t heads = stream.siteIn("makeList");
    std::size_t entries = stream.siteIn("remember");
    std::size_t table = stream.make(tables, 900'000);
    std::size_t stray = stream.make(tables, 100);
    std::size_t head = stream.make(heads, 10);
    std::size_t tail = stream.make(stream.siteIn("append"), 5000);
    std::size_t ring = stream.make(stream.siteIn("makeRing"), 40);
    std::size_t server = stream.make(stream.siteIn("start"), 80);
    std::size_t entry = stream.make(entries, 400'000);
    HeapScan before = stream.scanOf(
        ScanMoment::BeforeTeardown,
        {{.name = "table", .where = "a global variable of app"},
         {.name = "server", .where = "a global variable of app"},
         {.parent = 2, .name = "server->cache"},
         {.parent = 3, .name = "Entry", .site = stream.idOf(entries)},
         {.where = "the stack of thread 7", .site = stream.idOf(heads)},
         {.reach = Reach::Lost}},
        {{table, 1}, {stray, 6}, {head, 5}, {tail, 5}, {ring, 6}, {server, 2}, {entry, 4}});
    HeapScan exit;
};

TEST_F(ScannedProgram, TheTextTellsLostFromHeld) {
    stream.make(stream.siteIn("upload", kMacroPool), 7000);
    exit.info.doubt = "A thread could not be stopped.";
    const std::string text = textOf(*finish());
    const std::size_t start = text.find("Leaks:");
    EXPECT_EQ(text.substr(start, text.find("Busiest") - start),
              R"(Leaks: 5.03 KiB lost in 4 blocks, and 6.84 KiB never freed in 1 block
  Lost directly: 150 B in 3 blocks
   10 B   7%  1 block   makeList   app.cpp:20  in malloc  with 4.88 KiB more
  100 B  67%  1 block   loadTable  app.cpp:10  in malloc
   40 B  27%  1 block   makeRing   app.cpp:50  in malloc  in cycles
  Lost indirectly, through the blocks above: 4.88 KiB in 1 block
  4.88 KiB  100%  1 block   append  app.cpp:40  in malloc
  Never freed, in pools that a scan does not cover: 6.84 KiB in 1 block
  6.84 KiB  100%  1 block   upload  app.cpp:70  in default
  A thread could not be stopped.
  Still reachable, and so no leak: 879 KiB in 2 blocks.

Holders: what keeps the reachable memory, as the program began to exit
  table holds 879 KiB in 1 block                               from loadTable (app.cpp:10)
  server->cache holds 391 KiB in 1 block                       from remember (app.cpp:30)
  blocks from makeList (app.cpp:20) hold 4.89 KiB in 2 blocks  via the stack of thread 7

)");
}

TEST_F(ScannedProgram, TheJsonHasVerdictsAndHolders) {
    nlohmann::json report = jsonOf(*finish());
    EXPECT_EQ(report["scan"]["done"], true);
    EXPECT_EQ(report["scan"]["pause_ns"], 2'000'000);
    const auto columns = [&](const char* list, std::initializer_list<const char*> keys) {
        std::vector<std::string> rows;
        for (const nlohmann::json& row : report[list]) {
            std::string& text = rows.emplace_back();
            for (const char* key : keys) text += (text.empty() ? "" : " ") + row.at(key).dump();
        }
        return rows;
    };
    EXPECT_THAT(columns("leaks", {"bytes", "verdict", "cycle"}),
                ElementsAre(R"(5000 "lost_indirectly" false)", R"(100 "lost" false)",
                            R"(40 "lost" true)", R"(10 "lost" false)"));
    EXPECT_THAT(columns("reachable", {"bytes", "held_by"}),
                ElementsAre(R"(900000 "table")", R"(80 "server")"));
    EXPECT_THAT(
        columns("holders", {"name", "bytes", "count", "parent"}),
        ElementsAre(R"("table" 900000 1 null)", R"("server" 400080 2 null)",
                    R"("server->cache" 400000 1 "server")",
                    R"*("Entry objects from remember (app.cpp:30)" 400000 1 "server->cache")*",
                    R"*("blocks from makeList (app.cpp:20)" 5010 2 null)*"));
}

TEST_F(ScannedProgram, ARuleHidesWhatIsLostThroughItsBlocksAndNothingReachable) {
    const CapturePtr capture = finish();
    const Suppressions rules = parseSuppressions("leak:makeList\nleak:loadTable", "");
    const Leaks leaks = findLeaks(*capture, rules);
    EXPECT_EQ(leaks.leaked.bytes, 40U);
    EXPECT_EQ(leaks.rules[0].bytes, 5010U);
    EXPECT_EQ(leaks.rules[1].bytes, 100U);
    EXPECT_EQ(leaks.reachable.bytes, 900'080U);
    EXPECT_EQ(findUnfreed(*capture, rules, {}, {}).bytes, 120U);
    EXPECT_EQ(findHolders(*capture, narrowedTo({}, leaks.suppressed), Grouping::Pool).bytes, 5110U);
}

TEST_F(ScannedProgram, TheScanOverrulesAGuessFromTheStack) {
    const std::size_t locales = stream.siteIn("std::locale::classic");
    const std::size_t kept = stream.make(locales, 300);
    const std::size_t lost = stream.make(locales, 20);
    const std::size_t heap = stream.make(stream.siteIn("x_cgo_mmap", kMappingPool), 1 << 20);
    exit = stream.scanOf(ScanMoment::AtExit, {{.name = "all"}, {.reach = Reach::Lost}},
                         {{table, 1}, {kept, 1}, {lost, 2}, {heap, 2}});
    const CapturePtr capture = finish();
    const Leaks leaks = findLeaks(*capture);
    EXPECT_EQ(leaks.leaked.bytes, 20U);
    EXPECT_THAT(leaks.purposes, ElementsAre("Go's heap", "locales"));
    EXPECT_EQ(findHolders(*capture, narrowedTo({}, leaks.runtime), Grouping::Pool).bytes,
              (1U << 20) + 300);
}

TEST_F(ScannedProgram, ACacheThatADestructorFreesIsStillNamed) {
    const CapturePtr capture = finish();
    const Fate fate = fateOf(*capture, {indexOf(*capture, entry)}).value();
    EXPECT_EQ(std::tie(fate.heldBytes, fate.lostBytes, fate.holder),
              std::tuple(400'000U, 0U, "server->cache"));
    EXPECT_EQ(fateOf(*capture, {indexOf(*capture, stray)}).value().lostBytes, 100U);

    const BlockPath path = pathTo(*capture, findBlock(*capture, entry + 1).value()).value();
    std::vector<std::string> names;
    std::ranges::transform(path.holders, std::back_inserter(names), &HolderNode::name);
    EXPECT_THAT(names,
                ElementsAre("server", "server->cache", "Entry objects from remember (app.cpp:30)"));
    EXPECT_EQ(pathTo(*capture, findBlock(*capture, tail + 1).value()).value().standing.verdict,
              Verdict::LostIndirectly);
    EXPECT_EQ(sitesUnder(*capture, *path.scan, 2, true).bytes, 400'080U);
    EXPECT_EQ(sitesUnder(*capture, *path.scan, 2, false).bytes, 80U);

    const Holders atPeak = findHolders(*capture, {BlockSet::Kind::LiveAtPeak}, Grouping::Holder);
    names.clear();
    std::ranges::transform(atPeak.groups, std::back_inserter(names), &HolderGroup::name);
    EXPECT_THAT(names, ElementsAre("table", "server->cache",
                                   "blocks from makeList (app.cpp:20), via the stack of thread 7",
                                   "(lost)", "server"));
}

TEST_F(ScannedProgram, AFailedScanGivesItsReasonAndJudgesNothing) {
    exit = {{.moment = ScanMoment::AtExit, .failure = "ptrace is forbidden"}};
    const CapturePtr capture = finish();
    EXPECT_THAT(textOf(*capture),
                AllOf(HasSubstr("Leaks: 884 KiB in 6 blocks, never freed\n"),
                      HasSubstr("No scan was made at exit because ptrace is forbidden"),
                      HasSubstr("server->cache holds")));
    nlohmann::json report = jsonOf(*capture);
    EXPECT_EQ(report["scan"]["done"], false);
    EXPECT_EQ(report["scan"]["reason"], "ptrace is forbidden");
    EXPECT_EQ(report["leaks"][0]["verdict"], "never_freed");
}

TEST_F(ScannedProgram, ACaptureThatIsCutShortShowsItsLatestScan) {
    before.info.moment = ScanMoment::OnRequest;
    for (int request = 0; request < 20; ++request) stream.scan(before);
    const CapturePtr capture = captureOf(stream.chunks);
    EXPECT_EQ(scansOf(*capture).size(), 4U);
    EXPECT_THAT(textOf(*capture), AllOf(HasSubstr("Scan at 8.00 µs: 140 B lost in 2 blocks\n"),
                                        HasSubstr("stood still for 2.00 ms"),
                                        HasSubstr("reachable memory, at 8.00 µs\n")));
    EXPECT_EQ(jsonOf(*capture)["requested_scan"]["lost_bytes"], 140);
    EXPECT_EQ(findLeaks(*capture).lostBytes, 0U);
}

TEST_F(ScannedProgram, ThePartsOfAScanAreJoined) {
    for (BlockId block = 100; block < 140'000; ++block) exit.runs.push_back({block, 1});
    const CapturePtr capture = finish();
    EXPECT_EQ(placesOf(stream.chunks, ChunkKind::HeapScan).size(), 4U);
    EXPECT_EQ(verdictScanOf(*capture)->runs.size(), exit.runs.size());
    EXPECT_EQ(findLeaks(*capture).lostBytes, 5150U);
}

TEST_F(ScannedProgram, ADamagedScanJudgesNothingAndSparesTheCapture) {
    const std::vector<std::pair<const char*, void (*)(HeapScan&)>> faults{
        {"before its parent", [](HeapScan& scan) { scan.holders[0].parent = 1; }},
        {"has a parent or a child", [](HeapScan& scan) { scan.holders[4].parent = 2; }},
        {"site 999 is used", [](HeapScan& scan) { scan.holders[2].site = 999; }},
        {"site 999 is used", [](HeapScan& scan) { scan.shares[0].site = 999; }},
        {"a share has an undefined", [](HeapScan& scan) { scan.shares[0].holder = 6; }},
        {"a run has an undefined", [](HeapScan& scan) { scan.runs[0].holder = 6; }},
        {"out of order", [](HeapScan& scan) { scan.runs[0].first = 5; }},
        {"a part is missing", [](HeapScan& scan) { scan.info.parts = ~0U; }}};
    for (const auto& [cause, spoil] : faults) {
        ScannedStream other;
        for (const char* function : {"a", "b", "c", "d", "e", "f"})
            other.make(other.siteIn(function), 1);
        HeapScan spoilt = exit;
        spoil(spoilt);
        other.scanPart(spoilt);
        other.end();
        const CapturePtr capture = captureOf(other.chunks);
        EXPECT_TRUE(overviewOf(*capture).complete()) << cause;
        EXPECT_THAT(whyNoScan(*capture), HasSubstr(cause));
        EXPECT_EQ(findLeaks(*capture).leaked.bytes, 6U) << cause;
        EXPECT_THAT(textOf(*capture), Not(HasSubstr("Holders")));
    }
}

}  // namespace
}  // namespace tidemark::server::test
