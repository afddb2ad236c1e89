// The scan's algorithms, against naive ones.
#include <gtest/gtest.h>
#include <random>

#include "server/host/scan/block_index.hpp"
#include "server/host/scan/dominators.hpp"
#include "server/host/scan/inherited_blocks.hpp"
#include "server/host/scan/lost_blocks.hpp"

namespace tidemark::server {
namespace {

using Targets = std::vector<std::vector<Node>>;

HeapGraph graphOf(const Targets& targets) {
    HeapGraph graph;
    graph.firstEdges = {0};
    for (const std::vector<Node>& ofNode : targets) {
        graph.ids.push_back(graph.ids.size() + 1);
        for (const Node target : ofNode) graph.edges.push_back({target});
        graph.firstEdges.push_back(graph.edges.size());
    }
    return graph;
}

std::vector<bool> reachedAvoiding(const Targets& targets, std::vector<Node> open, Node avoided) {
    std::vector<bool> reached(targets.size());
    while (!open.empty()) {
        const Node node = open.back();
        open.pop_back();
        if (node == avoided || reached[node]) continue;
        reached[node] = true;
        open.insert(open.end(), targets[node].begin(), targets[node].end());
    }
    return reached;
}

TEST(Dominators, AreTheNodesWhoseRemovalCutsANodeOff) {
    const std::vector<Node> roots{0, 1};
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random(seed);
        Targets targets(4 + random() % 50);
        for (std::size_t edges = targets.size() * (2 + random() % 4) / 2; edges > 0; --edges) {
            const Node source = random() % targets.size();
            targets[source].push_back(2 + (random() % 3 == 0 ? random() : source + random() % 3) %
                                              (targets.size() - 2));
        }
        const HeapGraph graph = graphOf(targets);
        Dominators dominators(graph, [](double) {});
        dominators.addRoots(roots);
        dominators.finish();
        const std::vector<bool> reached = reachedAvoiding(targets, roots, kNoNode);
        for (Node removed = 0; removed < targets.size(); ++removed) {
            ASSERT_EQ(dominators.isReached(removed), reached[removed]) << seed;
            const std::vector<bool> still = reachedAvoiding(targets, roots, removed);
            for (Node node = 0; node < targets.size(); ++node) {
                Rank above = dominators.rankOf(node);
                while (above != 0 && dominators.nodeAt(above) != removed)
                    above = dominators.dominatorOf(above);
                ASSERT_EQ(above != 0, reached[node] && !still[node]) << seed;
            }
        }
    }
}

TEST(Dominators, LeaveALaterGroupOfRootsOnlyWhatIsLeft) {
    const HeapGraph graph = graphOf({{2}, {2, 3}, {}, {2}});
    Dominators dominators(graph, [](double) {});
    dominators.addRoots({0});
    dominators.addRoots({1});
    dominators.finish();
    EXPECT_EQ(dominators.dominatorOf(dominators.rankOf(2)), dominators.rankOf(0));
    EXPECT_EQ(dominators.dominatorOf(dominators.rankOf(3)), dominators.rankOf(1));
}

TEST(LostBlocks, InALongRingAreOneCycle) {
    Targets ring(300'000);
    for (Node node = 0; node < ring.size(); ++node)
        ring[node] = {static_cast<Node>((node + 1) % ring.size())};
    const HeapGraph graph = graphOf(ring);
    Dominators dominators(graph, [](double) {});
    dominators.addRoots({});
    std::size_t inCycle = 0;
    forEachLostBlock(graph, dominators, [&](const LostBlock& block) {
        inCycle += block.inCycle && block.leader == 0;
    });
    EXPECT_EQ(inCycle, ring.size());
}

TEST(BlockIndex, FindsWhatALinearSearchFinds) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        std::mt19937_64 random(seed);
        const auto length = [&] { return random() % (std::uint64_t{1} << random() % 25); };
        LargeVector<AddressSpan> spans;
        for (std::uint64_t address = 4096; spans.size() < 100;
             address = std::max(spans.back().end, address + 1) + length())
            spans.push_back({address, address + length()});
        std::ranges::shuffle(spans, random);
        LargeVector<std::uint64_t> places;
        const BlockIndex index(
            [&](const auto& visit) {
                for (const AddressSpan& span : spans) visit(span, &span - spans.data());
            },
            places);
        for (const AddressSpan& span : spans)
            for (const std::uint64_t address :
                 {span.begin - 1, span.begin, span.begin + span.bytes() / 2, span.end - 1,
                  span.end}) {
                const auto around = std::ranges::find_if(spans, [=](const AddressSpan& one) {
                    return one.contains(address) || one.begin == address;
                });
                const Node found = index.find(address);
                ASSERT_EQ(found == kNoNode ? spans.size() : places[found],
                          static_cast<std::size_t>(around - spans.begin()));
            }
    }
}

TEST(InheritedBlocks, GoWhereSomethingElseLiesByNow) {
    EXPECT_EQ(survivorsOf({{80, 100}, {110, 130}, {130, 140}, {290, 310}, {500, 510}},
                          {{400, 600}, {410, 420}, {100, 120}, {300, 300}}),
              (BlockSpans{{80, 100}, {130, 140}}));
}

}  // namespace
}  // namespace tidemark::server
