// The timeline, the details and the address map, on captures small enough to work out by hand.
#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "harness.hpp"
#include "viewer/details/details_pane.hpp"
#include "viewer/details/link_section.hpp"
#include "viewer/tabs/address_canvas.hpp"
#include "viewer/tabs/address_map_view.hpp"
#include "viewer/tabs/list_panel.hpp"
#include "viewer/timeline/job_track.hpp"
#include "viewer/timeline/lifetime_track.hpp"
#include "viewer/timeline/memory_track.hpp"
#include "viewer/timeline/resident_track.hpp"
#include "viewer/widgets/row_table.hpp"

namespace tidemark::viewer {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;
using Texts = std::vector<std::string>;

constexpr server::Time kMs = 1'000'000;
constexpr double kMib = 1 << 20;

// One segment of 112 MiB at 0x10000000. Weights take its first 16 MiB throughout. A mask takes the
// next 48 from 10 to 80 ms, but is last used at 11. An output takes the last 32 from 50 to 60 ms.
constexpr const char* kTraining = R"(
{"type":"pool","name":"cuda","kind":"device","device":0}
{"type":"pool","name":"tensors","kind":"device","device":0,"parent":"cuda"}
{"type":"alloc","time":500000,"pool":"malloc","address":4096,"size":4096}
{"type":"alloc","time":1000000,"pool":"cuda","address":"0x10000000","size":117440512}
{"type":"reserved","time":1000000,"pool":"tensors","bytes":117440512}
{"type":"alloc","time":2000000,"pool":"tensors","address":"0x10000000","size":16777216,"owner":"parameters","label":"weights","stack":["build"]}
{"type":"access","time":2100000,"pool":"tensors","address":"0x10000000","kind":"write","correlation":1}
{"type":"memset","time":2200000,"duration":5000000,"stream":7,"bytes":16777216,"correlation":1}
{"type":"alloc","time":10000000,"pool":"tensors","address":"0x11000000","size":50331648,"owner":"scratch","label":"mask","stack":["mask"],"kind":"pitched","stream":7}
{"type":"access","time":10500000,"pool":"tensors","address":"0x10000000","kind":"possible","correlation":2}
{"type":"access","time":10500000,"pool":"tensors","address":"0x11000000","kind":"possible","correlation":2}
{"type":"kernel","name":"softmax","time":10600000,"duration":400000,"stream":7,"correlation":2}
{"type":"snapshot","time":20000000,"total_bytes":17179869184,"free_bytes":17028874240,"recorded_bytes":117440512}
{"type":"alloc","time":50000000,"pool":"tensors","address":"0x15000000","size":33554432,"owner":"activations","label":"output","stack":["forward"]}
{"type":"access","time":50100000,"pool":"tensors","address":"0x10000000","kind":"possible","correlation":3}
{"type":"access","time":50100000,"pool":"tensors","address":"0x15000000","kind":"possible","correlation":3}
{"type":"kernel","name":"gemm","time":50200000,"duration":9000000,"stream":7,"correlation":3,"grid":[8,4,1],"block":[256,1,1],"launch":{"time":50100000,"thread":"trainer","stack":["linear","forward"],"zone":"forward"}}
{"type":"zone","name":"forward","time":49000000,"duration":12000000,"thread":"trainer"}
{"type":"metric","name":"tokens","value":10,"time":50000000,"thread":"trainer","zone":"forward"}
{"type":"metric","name":"tokens","value":30,"time":51000000,"thread":"trainer","zone":"forward"}
{"type":"free","time":60000000,"pool":"tensors","address":"0x15000000"}
{"type":"free","time":80000000,"pool":"tensors","address":"0x11000000"}
{"type":"out_of_memory","time":90000000,"pool":"tensors","bytes":209715200,"live_bytes":16777216,"stack":["evaluate"]}
{"type":"end","time":100000000}
)";

class Timeline : public ::testing::Test {
protected:
    void open(const Texts& captures) {
        std::vector<Source> sources;
        for (const std::string& lines : captures) {
            const std::string path = scratch / (std::to_string(sources.size()) + ".jsonl");
            std::ofstream(path) << lines.substr(1);
            sources.push_back({.file = QString::fromStdString(path)});
        }
        ui.window.resize(1400, 1400);
        ui.window.openAll(sources);
        ui.page();
    }

    Workspace& workspace() { return ui.page().workspace(); }
    TimelineView& view() { return ui.page().timeline(); }
    const Description& details() { return ui.page().details().description(); }

    Texts titles() {
        Texts all;
        for (const PlacedTrack& placed : view().tracks())
            all.push_back(placed.track->title().toStdString());
        return all;
    }
    PlacedTrack placed(const std::string& title) {
        const Texts all = titles();
        return view().tracks().at(std::ranges::find(all, title) - all.begin());
    }
    Plot plot(const std::string& title) { return view().plotOf(placed(title)); }
    MemoryTrack& graph(const std::string& title) {
        return dynamic_cast<MemoryTrack&>(*placed(title).track);
    }
    QPointF at(const std::string& title, server::Time time) {
        return {plot(title).scale.xOf(time), plot(title).area.center().y()};
    }

    Texts legend(const std::string& title) {
        Texts lines;
        for (const Legend& line : placed(title).track->legend())
            lines.push_back(line.text.toStdString());
        return lines;
    }
    void clickLegend(const std::string& title, int line) {
        ui.clickTimeline(
            {60, plot(title).area.top() + kTitleHeight + (line + 0.5) * kLegendLineHeight});
    }
    static Texts linesOf(const std::optional<Tip>& tip) {
        Texts lines;
        for (const Tip::Line& line : tip.value().facts)
            lines.push_back((line.name + ": " + line.value).toStdString());
        return lines;
    }
    Texts links() {
        Texts rows;
        for (const Link& link : details().related.links)
            rows.push_back((link.text + ": " + link.figure).toStdString());
        return rows;
    }
    void clickLink(int row) {
        RowTable& table = ui.page().details().related().table();
        QTest::mouseClick(table.viewport(), Qt::LeftButton, {},
                          table.visualRect(table.model()->index(row, 0)).center());
    }
    bool isAmber(QPointF point) {
        return view().viewport()->grab().toImage().pixelColor(point.toPoint()) ==
               colors().highlight;
    }

    const testing::ScratchFolder& qt = startQt();
    testing::ScratchFolder scratch;
    Driver ui;
};

TEST_F(Timeline, DrawsResidentMemoryButLeavesAFarLimitOffTheScale) {
    open({R"x(
{"type":"counter","time":0,"name":"Limit (MiB)","value":4096}
{"type":"counter","time":0,"name":"Resident anon (MiB)","value":3}
{"type":"alloc","time":1000000,"pool":"malloc","address":4096,"size":2097152}
{"type":"end","time":100000000})x"});
    const auto top = [&] { return graph("Memory").valueScale(plot("Memory")).high; };
    EXPECT_THAT(titles(), ElementsAre("Memory", "Lifetimes"));
    EXPECT_THAT(legend("Memory"),
                ElementsAre("Pool malloc", "2.00 MiB live", "Resident anon", "Limit 4.00 GiB ↑"));
    EXPECT_EQ(top(), 3 * kMib);
    const QPointF onTheLine(at("Memory", 50 * kMs).x(),
                            graph("Memory").valueScale(plot("Memory")).yOf(3 * kMib));
    EXPECT_THAT(view().tipAt(onTheLine)->note.toStdString(), HasSubstr("1.00 MiB above the peak"));
    clickLegend("Memory", 3);
    EXPECT_EQ(top(), 4096 * kMib);
}

TEST_F(Timeline, StacksThePartsOfResidentMemory) {
    open({R"x(
{"type":"alloc","time":1000000,"pool":"malloc","address":4096,"size":2097152}
{"type":"resident","time":1000000,"files":20971520,"allocator_free":41943040,"opaque_heap":20971520}
{"type":"resident","time":60000000,"files":20971520}
{"type":"resident_breakdown","time":1000000,"moment":"peak","limit_bytes":1073741824,"parts":[{"kind":"files","bytes":20971520},{"kind":"allocator_free","bytes":41943040},{"kind":"opaque_heap","name":"<b>Go heap","bytes":20971520}]}
{"type":"end","time":100000000})x"});
    const std::string title = "Resident memory";
    EXPECT_THAT(titles(), ElementsAre("Memory", title, "Lifetimes"));
    EXPECT_THAT(legend(title), ElementsAre("Limit 1.00 GiB ↑", "allocator free memory",
                                           "<b>Go heap", "code and files"));
    EXPECT_THAT(linesOf(view().tipAt(at(title, 40 * kMs))),
                ElementsAre("Total: 80.0 MiB", "allocator free memory: 40.0 MiB",
                            "<b>Go heap: 20.0 MiB", "code and files: 20.0 MiB"));
    EXPECT_THAT(linesOf(view().tipAt(at(title, 80 * kMs))),
                ElementsAre("Total: 20.0 MiB", "code and files: 20.0 MiB"));
    EXPECT_EQ(details().parts.links.at(0).figure, "40.0 MiB");
    EXPECT_THAT(details().note.toStdString(), HasSubstr("difference is allocator free memory"));

    const auto& track = dynamic_cast<ResidentTrack&>(*placed(title).track);
    const QImage picture = view().viewport()->grab().toImage();
    const auto hueAt = [&](double mib) {
        const QPointF point(at(title, 40 * kMs).x(), track.valueScale(plot(title)).yOf(mib * kMib));
        return picture.pixelColor(point.toPoint()).hue();
    };
    EXPECT_NEAR(hueAt(30), colorOfResident(server::ResidentKind::OpaqueHeap).hue(), 15);
    EXPECT_NEAR(hueAt(60), colorOfResident(server::ResidentKind::AllocatorFree).hue(), 15);
    clickLegend(title, 0);
    EXPECT_EQ(track.valueScale(plot(title)).high, 1024 * kMib);
}

TEST_F(Timeline, ShowsOnlyResidentMemoryIfBlocksWereNotRecorded) {
    open({R"x(
{"type":"notice","time":0,"kind":"missed","text":"app is statically linked."}
{"type":"resident","time":1000000,"files":20971520}
{"type":"end","time":100000000})x"});
    EXPECT_THAT(titles(), ElementsAre("Resident memory"));
    EXPECT_EQ(std::ranges::count(details().facts, "Allocated", &Fact::name), 0);
    EXPECT_EQ(details().parts.links.size(), 1U);
}

TEST_F(Timeline, MarksSampledFiguresAsEstimates) {
    open({R"(
{"type":"process","sample_bytes":4096}
{"type":"alloc","time":1000000,"pool":"malloc","address":4096,"size":4096,"weight":32}
{"type":"end","time":100000000})"});
    EXPECT_THAT(legend("Memory"), ElementsAre("Estimated from samples", "~4.00 KiB live"));
    EXPECT_THAT(linesOf(view().tipAt(at("Memory", 50 * kMs))), ElementsAre("Live: ~4.00 KiB"));
    EXPECT_EQ(ui.fact("Allocated"), "~4.00 KiB in ~32 blocks");
    const auto [lifetimes, area] = findTrack<LifetimeTrack>(view());
    ui.clickTimeline(lifetimes->boxOf(lifetimes->bars().at(0), area).center());
    EXPECT_EQ(ui.fact("Size"), "128 B");
    EXPECT_EQ(ui.fact("Stands for"), "~32 blocks, ~4.00 KiB");
}

TEST_F(Timeline, GroupsTracksByDeviceAndCollapsesAGroup) {
    open({kTraining});
    EXPECT_THAT(titles(),
                ElementsAre("Out of memory", "All memory", "Lifetimes", "Host", "trainer", "malloc",
                            "GPU 0", "tensors", "Stream 7", "GPU 0 memory", "cuda"));
    EXPECT_THAT(linesOf(view().tipAt(at("tensors", 30 * kMs))),
                ElementsAre(HasSubstr("Allocated: 64.0 MiB"), HasSubstr("Reserved: 112 MiB"),
                            HasSubstr("driver: 144 MiB"), HasSubstr("Capacity: 16.0 GiB")));
    ui.clickTimeline(at("GPU 0", 30 * kMs));
    EXPECT_EQ(titles().back(), "GPU 0");
    ui.window.resize(1280, 720);
    awaitUi("the host to make room", [&] { return placed("Host").track->collapsed(); });
}

TEST_F(Timeline, LeadsFromAKernelToItsBlocksAndBack) {
    open({kTraining});
    ui.clickTimeline(at("Stream 7", 55 * kMs));
    EXPECT_EQ(details().title, "gemm");
    EXPECT_EQ(ui.fact("Grid"), "8 × 4 × 1");
    EXPECT_EQ(ui.fact("Correlation"), "3");
    EXPECT_EQ(ui.fact("Thread"), "trainer");
    EXPECT_EQ(ui.fact("Zone"), "forward");
    EXPECT_EQ(server::framesOf(*workspace().document.capture(), details().stacks.at(0).stack)
                  .at(0)
                  .function,
              "linear");
    ASSERT_THAT(links(), ElementsAre("weights: 16.0 MiB", "output: 32.0 MiB"));
    std::vector<double> amber;
    const auto [lifetimes, area] = findTrack<LifetimeTrack>(view());
    for (const server::LifetimeBar& bar : lifetimes->bars()) {
        if (isAmber(lifetimes->boxOf(bar, area).center()))
            amber.push_back(static_cast<double>(bar.block.size) / kMib);
    }
    EXPECT_THAT(amber, UnorderedElementsAre(16, 32));

    clickLink(0);
    EXPECT_EQ(ui.fact("Owner"), "parameters");
    EXPECT_EQ(ui.fact("Accesses"), "3");
    ASSERT_THAT(links(), ElementsAre("Memset: 2.2 ms", "softmax: 10.6 ms", "gemm: 50.2 ms"));
    EXPECT_TRUE(isAmber(at("Stream 7", 58 * kMs) + QPointF(0, 6)));
    clickLink(1);
    clickLink(1);
    EXPECT_EQ(ui.fact("Kind"), "pitched");
    EXPECT_EQ(ui.fact("Stream"), "7");
    EXPECT_FALSE(isAmber(at("Stream 7", 58 * kMs) + QPointF(0, 6)));
}

TEST_F(Timeline, ExplainsTheDriversFigureAFailureAndAZonesMetrics) {
    open({kTraining});
    ui.clickTimeline(at("tensors", 30 * kMs));
    EXPECT_EQ(details().title, "144 MiB used of 16.0 GiB");
    EXPECT_THAT(links(), ElementsAre("tensors: 64.0 MiB", "cuda: 48.0 MiB", "Remainder: 32.0 MiB"));

    ui.clickTimeline(at("Out of memory", 90 * kMs));
    EXPECT_EQ(details().title, "evaluate");
    EXPECT_THAT(ui.fact("Asked for"), HasSubstr("200 MiB"));
    EXPECT_EQ(ui.fact("Allocated"), "16.0 MiB");

    workspace().selection.setPick(
        {.zone = server::zoneSummaries(*workspace().document.capture()).at(0)});
    EXPECT_THAT(links(), ElementsAre("tokens: 20"));
}

TEST_F(Timeline, StacksManyOwnersByTheStartOfTheirPaths) {
    std::string lines;
    const auto allocate = [&](const std::string& owner, int size) {
        lines += "\n{\"type\":\"alloc\",\"time\":1000000,\"address\":" +
                 std::to_string(lines.size() << 12) + ",\"size\":" + std::to_string(size) +
                 ",\"owner\":\"" + owner + "\"}";
    };
    for (int layer = 1; layer <= 8; ++layer)
        allocate("activations/" + std::to_string(layer), 10 * layer);
    allocate("model/weights", 40);
    open({lines + "\n{\"type\":\"end\",\"time\":100000000}"});
    workspace().lens.setGrouping(server::Grouping::Owner);
    workspace().lens.setStacked(true);
    EXPECT_THAT(linesOf(view().tipAt(at("Memory", 50 * kMs))),
                IsSupersetOf({"activations: 360 B", "model/weights: 40 B"}));
    ui.clickTimeline(
        {at("Memory", 50 * kMs).x(), graph("Memory").valueScale(plot("Memory")).yOf(200)});
    EXPECT_EQ(details().title, "activations/8");
}

TEST_F(Timeline, StacksAndFiltersTheGraph) {
    open({kTraining});
    workspace().lens.setGrouping(server::Grouping::Owner);
    workspace().lens.setStacked(true);
    const auto colorsByOwner = [&] {
        std::map<QString, std::size_t> found;
        for (const auto& band : graph("tensors").stack().bands()) found[band.name] = band.color;
        return found;
    };
    const auto before = colorsByOwner();
    EXPECT_THAT(linesOf(view().tipAt(at("tensors", 55 * kMs))),
                IsSupersetOf({HasSubstr("activations: 32.0 MiB"), HasSubstr("scratch: 48.0 MiB"),
                              HasSubstr("parameters: 16.0 MiB")}));
    ui.clickTimeline(
        {at("tensors", 30 * kMs).x(), graph("tensors").valueScale(plot("tensors")).yOf(40 * kMib)});
    EXPECT_EQ(details().title, "scratch");
    workspace().navigator.show({20 * kMs, 40 * kMs});
    EXPECT_EQ(colorsByOwner().size(), 2U);
    EXPECT_EQ(colorsByOwner().at("scratch"), before.at("scratch"));

    workspace().selection.clear();
    workspace().lens.setFilter({.text = "weights"});
    EXPECT_EQ(highestOf(graph("tensors, filtered").curve()), 16 * kMib);
    EXPECT_THAT(legend("tensors, filtered").at(0), HasSubstr("weights"));
    EXPECT_THAT(titles(), Contains("Lifetimes, filtered"));
    EXPECT_EQ(findTrack<LifetimeTrack>(view()).first->bars().size(), 1U);
}

TEST_F(Timeline, DrawsWhatAFindingWouldSave) {
    open({kTraining});
    const server::CapturePtr capture = workspace().document.capture();
    const auto findings = std::make_shared<const server::Findings>(server::findFindings(*capture));
    const auto late = std::ranges::find_if(findings->list, [](const server::Finding& finding) {
        return finding.kind == server::FindingKind::LateFree && finding.label == "mask";
    });
    ASSERT_NE(late, findings->list.end());
    ui.clickTimeline(at("GPU 0", 30 * kMs));
    workspace().selection.setPick(
        {.finding = {
             {capture, findings, static_cast<std::size_t>(late - findings->list.begin())}}});
    EXPECT_EQ(highestOf(graph("tensors").curve()), 96 * kMib);
    EXPECT_EQ(highestOf(graph("tensors").whatIf()), 64 * kMib);
    EXPECT_EQ(ui.fact("Peak, tensors"), "64.0 MiB in place of 96.0 MiB");
    EXPECT_THAT(links(), ElementsAre("mask: 48.0 MiB"));
    workspace().selection.clear();
    EXPECT_THAT(graph("tensors").whatIf(), IsEmpty());
}

TEST_F(Timeline, OverlaysRanksAndFindsTheirCombinedPeak) {
    // Rank 1 starts 30 ms later, so the two blocks are both live from 40 to 50 ms.
    open({R"(
{"type":"process","rank":0,"pid":1,"start_unix_ns":1000000000}
{"type":"alloc","time":10000000,"address":4096,"size":1024}
{"type":"free","time":50000000,"address":4096}
{"type":"end","time":100000000})",
          R"(
{"type":"process","rank":1,"pid":2,"start_unix_ns":1030000000}
{"type":"alloc","time":10000000,"address":4096,"size":2048}
{"type":"end","time":70000000})"});
    const auto [sum, area] = findTrack<JobSumTrack>(view());
    EXPECT_EQ(sum->peak(area).text, "Combined peak 3.00 KiB");
    EXPECT_NEAR(sum->peak(area).point.x(), area.scale.xOf(40 * kMs), 1);
    EXPECT_THAT(linesOf(view().tipAt(at("Each rank", 35 * kMs))),
                ElementsAre("rank 0: 1.00 KiB", "rank 1: 0 B"));
    clickLegend("Each rank", 1);
    awaitUi("the other rank", [&] { return workspace().document.overview().process.rank == 1; });
    EXPECT_THAT(legend("Each rank"), ElementsAre("rank 0", "rank 1 · shown"));
}

TEST_F(Timeline, MapsAddressesAndStepsThroughEvents) {
    open({kTraining});
    ui.page().lists().showTab("Address map");
    AddressCanvas& canvas = awaitShown<AddressMapView>(ui.window).canvas();
    const auto holeMib = [&] {
        ui.page();
        return static_cast<double>(canvas.map().largestHole.size) / kMib;
    };
    EXPECT_EQ(holeMib(), 16);
    EXPECT_EQ(canvas.tipAt(canvas.pointOf(0x14800000).value())->title, "The largest hole");
    QTest::mouseClick(canvas.viewport(), Qt::LeftButton, {}, canvas.pointOf(0x12000000)->toPoint());
    EXPECT_EQ(ui.fact("Label"), "mask");
    for (const auto& [key, hole] :
         {std::pair(Qt::Key_Down, 48), {Qt::Key_Down, 96}, {Qt::Key_Up, 48}}) {
        QTest::keyClick(&canvas, key);
        EXPECT_EQ(holeMib(), hole);
    }
    EXPECT_EQ(workspace().selection.cursor(workspace().document.overview()), 60 * kMs);
}

TEST(AddressLayout, AccountsForEveryBlockInRunsThatFollowThePixels) {
    std::mt19937 random(1);
    server::Segment segment;
    std::uint64_t address = 0;
    for (server::BlockId id = 1; id <= 100'000; ++id) {
        const std::uint64_t size = id % 5000 == 0 ? 1 << 20 : 1 + random() % 256;
        segment.blocks.push_back({{address, size}, id});
        address += size + random() % 64;
    }
    segment.range = {0, address};
    const server::AddressMap map{.segments = {segment}, .segmentBytes = address};
    std::size_t runs = 0;
    std::size_t blocks = 0;
    AddressLayout(map, 1000).visitRuns(0, {0, 1000}, [&](const AddressLayout::Run& run) {
        ++runs;
        blocks += run.count;
    });
    EXPECT_EQ(blocks, 100'000U);
    EXPECT_LE(runs, 1000U);
}

}  // namespace
}  // namespace tidemark::viewer
