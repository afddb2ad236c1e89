// Imported stacks that are deep, cut or unfinished.
#include <fmt/core.h>

#include "imports.hpp"

namespace tidemark::test {
namespace {

using server::StackEnd;

class DeepImport : public ImportTest {
protected:
    using Shape = std::pair<std::size_t, StackEnd>;  // a stack's frames, and its end

    void load(const std::string& path) {
        session = server::Session::open(path);
        session->wait();
        ASSERT_NE(session->capture(), nullptr) << session->status().message;
    }

    Shape shapeOfSite(server::SiteIndex site) const {
        const server::CapturePtr capture = session->capture();
        const server::StackIndex stack = server::describeSite(*capture, site).stack;
        return {server::framesOf(*capture, stack).size(), server::stackEndOf(*capture, stack)};
    }

    std::size_t stackNodes() const { return server::indexLimitsOf(*session->capture()).stacks; }

    // Each function allocates 8 bytes and calls the next.
    std::string heaptrackChain(std::size_t depth) const {
        std::string text = "v 10400 3\n";
        for (std::size_t level = 1; level <= depth; ++level) {
            const std::string name = fmt::format("f{}", level);
            text += fmt::format("s {1:x} {2}\ni {0:x} 0 {0:x}\nt {0:x} {3:x}\na 8 {0:x}\n+ {3:x}\n",
                                level, name.size(), name, level - 1);
        }
        return write(text + "# strings: 0\n");
    }
};

TEST_F(DeepImport, HeaptracksTreeStaysATreePastTheLimit) {
    load(heaptrackChain(30'000));
    EXPECT_EQ(shapeOfSite(16'384), Shape(16'384, StackEnd::Whole));
    EXPECT_EQ(shapeOfSite(16'385), Shape(8193, StackEnd::Cut));
    EXPECT_EQ(shapeOfSite(24'576), Shape(16'384, StackEnd::Cut));
    EXPECT_EQ(shapeOfSite(30'000), Shape(13'616, StackEnd::Cut));
    EXPECT_LT(stackNodes(), 60'000U);
    EXPECT_THAT(notices(), HasSubstr("cut at the limit of 16,384 frames: 13616."));
}

TEST_F(DeepImport, MassifMarksTheCallersThatItLeftOut) {
    std::string text =
        "desc: (none)\ncmd: app\ntime_unit: i\nsnapshot=0\ntime=0\nmem_heap_B=100\n"
        "mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=peak\nn1: 100 (heap allocation functions)\n"
        "n2: 100 0x1: leaf (a.c:1)\nn0: 1 in 2 places, all below massif's threshold (1.00%)\n";
    for (int level = 0; level < 5000; ++level) text += "n1: 99 0x2: again (a.c:2)\n";
    load(write(text + "n0: 99 0x3: main (a.c:3)\n"));
    std::set<Shape> shapes;
    for (server::SiteIndex site = 1; site < server::indexLimitsOf(*session->capture()).sites;
         ++site)
        shapes.insert(shapeOfSite(site));
    shapes.erase({0, StackEnd::Whole});
    EXPECT_THAT(shapes, ElementsAre(Shape(1, StackEnd::Cut), Shape(5002, StackEnd::Whole)));
}

TEST_F(DeepImport, ATraceHasAFrameForEachOpenSpan) {
    std::string events;
    for (int level = 0; level < 3000; ++level)
        events += fmt::format(
            R"({{"ph":"X","cat":"python_function","name":"a.py(1): f","pid":1,"tid":1,"ts":{},"dur":{}}},)",
            level, 10'000 - 2 * level);
    for (const int time : {5000, 9000})
        events += fmt::format(
            R"({{"ph":"i","name":"[memory]","pid":1,"tid":1,"ts":{0}.5,"args":{{"Bytes":8,"Addr":{0},)"
            R"("Device Type":0,"Device Id":-1}}}},)",
            time);
    events.pop_back();
    load(write(R"({"traceEvents":[)" + events + "]}"));
    EXPECT_EQ(shapeOfSite(1), Shape(3000, StackEnd::Whole));
    EXPECT_EQ(shapeOfSite(2), Shape(1000, StackEnd::Whole));
}

TEST_F(DeepImport, MarksComeBackFromExports) {
    std::string deep = R"("f")";
    for (int level = 0; level < 16'384; ++level) deep += R"(,"f")";
    write(R"({"type":"stack","id":1,"frames":["g"],"stack_end":"unfinished"}
{"type":"stack","id":2,"frames":[{"function":"h","offset":"0xffffffffffffffff"}]}
{"type":"stack","id":3,"frames":[],"stack_end":"cut"}
{"type":"alloc","size":8,"stack":1}{"type":"alloc","size":8,"stack":2}
{"type":"alloc","size":8,"stack":3}{"type":"alloc","size":8,"stack":[)" +
          deep + "]}");
    for (const std::string format : {"jsonl", "events-csv"}) {
        shell(TIDEMARK_COMMAND " export input -o out --format " + format);
        load(sandbox / "out");
        EXPECT_THAT((std::array{shapeOfSite(1), shapeOfSite(2), shapeOfSite(3), shapeOfSite(4)}),
                    ElementsAre(Shape(1, StackEnd::Unfinished), Shape(1, StackEnd::Whole),
                                Shape(0, StackEnd::Cut), Shape(16'384, StackEnd::Cut)))
            << format;
    }
}

#ifdef __SANITIZE_THREAD__
constexpr int kSmallStackKiB = 512 + 768;  // ThreadSanitizer keeps its state on each thread's stack
#else
constexpr int kSmallStackKiB = 512;
#endif

TEST_F(DeepImport, TreesOfALongChainNeedNoDeepRecursion) {
    heaptrackChain(16'384);
    const std::string command = fmt::format("ulimit -s {} && " TIDEMARK_COMMAND, kSmallStackKiB);
    const std::string report = command + " report input --at end ";
    // The rest of the JSON lists whole stacks, so only the deepest one allocates there.
    shell(R"((grep -v '^[+a]' input; printf 'a 8 4000\n+ 0\n') > deepest)");
    EXPECT_EQ(
        shell(command + " report deepest --at end --tree top-down --json | grep -c self_bytes"),
        "16385\n");
    EXPECT_THAT(shell(report + "--tree top-down --top 20000 | tail -n 3"), HasSubstr("f16384"));
    EXPECT_THAT(shell(report + "--tree bottom-up --top 20000 | head -n 40"),
                HasSubstr("(more callers)"));
}

}  // namespace
}  // namespace tidemark::test
