// The whole scan, on real heaps, against a naive model.
#include "random_heap.hpp"

#include "scanning.hpp"

namespace tidemark::testing {
namespace {

class NaiveHeap {
public:
    explicit NaiveHeap(unsigned seed) : heap_(seed) {}

    std::uint64_t lostBytes() const {
        return bytesOf(reachedWithout(RandomHeap::kVariables), false);
    }

    std::uint64_t bytesHeldBy(std::size_t variable) const {
        return bytesOf(reachedWithout(variable), false) - lostBytes();
    }

    // A lost block is the first of its cycle, if every lost block that leads to it is in that
    // cycle.
    std::uint64_t directlyLostBytes() const {
        const std::vector<bool> reached = reachedWithout(RandomHeap::kVariables);
        std::vector<std::vector<bool>> leadsTo(reached.size(), std::vector<bool>(reached.size()));
        for (std::size_t block = 0; block < reached.size(); ++block) mark(block, leadsTo[block]);
        std::vector<bool> isDirect(reached.size());
        for (std::size_t block = 0; block < reached.size(); ++block) {
            isDirect[block] = !reached[block];
            for (std::size_t other = 0; other < reached.size(); ++other)
                if (leadsTo[other][block] && (other < block || !leadsTo[block][other]))
                    isDirect[block] = false;
        }
        return bytesOf(isDirect, true);
    }

private:
    void mark(std::size_t block, std::vector<bool>& marked) const {
        if (marked[block]) return;
        marked[block] = true;
        for (const auto& pointer : heap_.blocks[block].pointers) mark(pointer.target, marked);
    }

    std::vector<bool> reachedWithout(std::size_t leftOut) const {
        std::vector<bool> reached(heap_.blocks.size());
        for (std::size_t variable = 0; variable < RandomHeap::kVariables; ++variable)
            for (const auto& pointer : heap_.variables[variable])
                if (variable != leftOut) mark(pointer.target, reached);
        return reached;
    }

    std::uint64_t bytesOf(const std::vector<bool>& marks, bool wanted) const {
        std::uint64_t bytes = 0;
        for (std::size_t block = 0; block < marks.size(); ++block)
            if (marks[block] == wanted) bytes += heap_.blocks[block].bytes;
        return bytes;
    }

    RandomHeap heap_;
};

class RandomHeaps : public Scanning,
                    public ::testing::WithParamInterface<std::tuple<const char*, const char*>> {};

TEST_P(RandomHeaps, GetTheVerdictsAndHeldBytesOfANaiveModel) {
    const auto [allocator, where] = GetParam();
    const auto firstSeed =
        static_cast<unsigned>(std::hash<std::string>()(std::string(allocator) + where) % 1000);
    for (unsigned seed = firstSeed; seed < firstSeed + 4; ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Json answers = profile(
            withAllocator(allocator, {TIDEMARK_SCAN_RANDOM_HEAP, std::to_string(seed), where}));
        if (std::string_view(where) == "child") answers = onlyChild();
        const NaiveHeap model(seed);
        EXPECT_EQ(answers["scan"]["done"], true);
        EXPECT_EQ(bytesWith(answers), model.lostBytes());
        EXPECT_EQ(bytesWith(answers, "lost"), model.directlyLostBytes());
        for (std::size_t variable = 0; variable < RandomHeap::kVariables; ++variable)
            EXPECT_EQ(heldBy(answers, "variable" + std::to_string(variable)),
                      model.bytesHeldBy(variable));
    }
}

INSTANTIATE_TEST_SUITE_P(Scan, RandomHeaps,
                         ::testing::Combine(::testing::ValuesIn(kAllocators),
                                            ::testing::Values("main", "thread", "child")),
                         [](const auto& test) {
                             const std::string library = std::get<0>(test.param);
                             return (library.empty() ? "glibc" : library.substr(3, 8)) + "_" +
                                    std::get<1>(test.param);
                         });

}  // namespace
}  // namespace tidemark::testing
