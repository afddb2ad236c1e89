#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "client/collector/page_set.hpp"
#include "client/outputs/history.hpp"
#include "client/preload/sampled_blocks.hpp"
#include "client/stream/address_table.hpp"
#include "client/stream/dictionary.hpp"
#include "client/stream/disjoint_ranges.hpp"
#include "client/stream/stack_tree.hpp"
#include "client/stream/swept_interner.hpp"

namespace tidemark::client {
namespace {

TEST(PageSet, AgreesWithAFlagForEachPage) {
    constexpr std::uint64_t kPages = 3000;
    constexpr std::uint64_t kBytes = PageSet::kPageBytes;
    std::mt19937 random(3);
    PageSet set;
    std::vector<bool> model(kPages);
    for (int step = 0; step < 3000; ++step) {
        const std::uint64_t first = random() % kPages;
        const std::uint64_t end = std::min(kPages, first + random() % (step % 3 == 0 ? 1500 : 70));
        const PageSpan span{first * kBytes, end * kBytes};
        std::vector<bool> seen = model;
        std::uint64_t inSet = 0;
        for (std::uint64_t page = first; page < end; ++page) {
            inSet += model[page] ? kBytes : 0;
            seen[page] = !model[page];
        }
        const auto mark = [&](PageSpan run, bool isIn) {
            for (std::uint64_t page = run.start / kBytes; page < run.end / kBytes; ++page)
                seen[page] = isIn;
        };
        set.forEachRun(span, [&](PageSpan run) { mark(run, true); });
        set.forEachGap(span, [&](PageSpan gap) { mark(gap, false); });
        ASSERT_EQ(seen, model);
        ASSERT_EQ(set.bytesIn(span), inSet);

        const bool adds = random() % 2 == 0;
        ASSERT_EQ(adds ? set.add(span) : set.remove(span), adds ? span.bytes() - inSet : inSet);
        for (std::uint64_t page = first; page < end; ++page) model[page] = adds;
    }
    set.remove(PageSet::kAll);
    EXPECT_TRUE(set.isEmpty());
}

TEST(StackTree, FindsWhatAMapWouldThroughSweeps) {
    std::mt19937 random(5);
    StackTree tree;
    std::map<std::pair<Index, Index>, Index> model;
    std::vector<Index> stacks{0};
    std::set<protocol::Id> ids;
    for (int round = 0; round < 8; ++round) {
        for (int step = 0; step < 5000; ++step) {
            // A few callers get hundreds of callees.
            const Index caller =
                stacks[random() % (step % 2 ? stacks.size() : 1 + stacks.size() / 500)];
            const Index frame = 1 + random() % (step % 3 ? 4 : 300);
            const auto [stack, isNew] = tree.callee(caller, frame);
            const auto [known, isUnknown] = model.try_emplace({caller, frame}, stack);
            ASSERT_EQ(isNew, isUnknown);
            ASSERT_EQ(stack, known->second);
            ASSERT_EQ(ids.insert(tree.id(stack)).second, isNew);
            if (isNew) stacks.push_back(stack);
        }
        std::set<Index> kept{0};
        for (const Index stack : stacks)
            if (random() % 4 == 0)
                for (Index at = stack; tree.mark(at); at = tree.callerOf(at)) kept.insert(at);
        tree.sweep();
        std::erase_if(model, [&](const auto& entry) { return !kept.contains(entry.second); });
        std::erase_if(stacks, [&](Index stack) { return !kept.contains(stack); });
        ASSERT_EQ(tree.size(), model.size());
        ASSERT_EQ(tree.oldestFirst(), std::vector(stacks.begin() + 1, stacks.end()));
    }
}

TEST(Dictionary, FindsTheSitesThatAMapWouldThroughSweeps) {
    std::mt19937 random(7);
    StreamWriter stream({}, {});
    Dictionary dictionary(stream);
    std::map<std::pair<std::uint64_t, protocol::PoolId>, Index> model;  // by frame and pool
    for (int round = 0; round < 8; ++round) {
        for (int step = 0; step < 4000; ++step) {
            const std::uint64_t frame = random() % 2000;
            const auto pool = static_cast<protocol::PoolId>(1 + random() % (1 + frame % 4));
            const Index stack = frame == 0 ? 0 : dictionary.stack(0, {0, frame});
            const auto [site, isNew] = dictionary.site({.pool = pool, .stack = stack});
            const auto [known, isUnknown] = model.try_emplace({frame, pool}, site);
            ASSERT_EQ(isNew, isUnknown);
            ASSERT_EQ(site, known->second);
        }
        stream.flush(0, {});
        std::erase_if(model, [&](const auto& /*entry*/) { return random() % 2 == 0; });
        for (const auto& [key, site] : model) dictionary.markSite(site);
        dictionary.sweep();
        ASSERT_EQ(dictionary.sitesOldestFirst().size(), model.size());
    }
}

TEST(DisjointRanges, FindsWhatAListWould) {
    std::mt19937_64 random(3);
    for (const std::uint64_t base : {0UL, 0x7f00'0000'0000UL, ~0UL << 33}) {
        DisjointRanges ranges;
        std::vector<Interval> model;
        for (int step = 0; step < 20'000; ++step) {
            const std::uint64_t begin =
                base + random() % (std::uint64_t{1} << random() % 32) / 4 * 4;
            const Interval range = Interval::ofBlock(begin, random() % (1U << random() % 20));
            std::set<std::uint64_t> expected;
            for (const Interval other : model)
                if (range.overlaps({other.begin, (other.end + 7) / 8 * 8}))
                    expected.insert(other.begin);
            std::set<std::uint64_t> found;
            ranges.forEachTouching(range,
                                   [&](std::uint64_t start) { return found.insert(start).second; });
            ASSERT_EQ(found, expected) << step;
            const bool fits = expected.empty() && begin % 8 == 0;
            ASSERT_EQ(ranges.tryAdd(range), fits) << step;
            if (fits) model.push_back(range);
            if (random() % 300 >= model.size()) continue;
            std::swap(model[random() % model.size()], model.back());
            ranges.remove(model.back());
            model.pop_back();
        }
    }
}

struct Entry {
    std::uint64_t address;
    std::uint64_t value;

    bool used() const { return value != 0; }
};

TEST(SampledBlocks, KnowsExactlyWhichBlocksItHolds) {
    std::mt19937_64 random(1);
    const auto blocks = std::make_unique<SampledBlocks>();
    std::set<std::uint64_t> model;
    for (int step = 0; step < 50'000; ++step) {
        const std::uint64_t address = 0x5555'0000'0000 + random() % 4000 * 4112;
        const bool held = model.erase(address) != 0;
        ASSERT_EQ(blocks->remove(address), held);
        if (!held && model.insert(address).second) blocks->add(address);
    }
    for (const std::uint64_t address : model) ASSERT_TRUE(blocks->remove(address));
    for (const std::uint64_t address : model) ASSERT_FALSE(blocks->mayHold(address));
}

TEST(SampledBlocks, MissesNoneWhenItHasNoMoreRoom) {
    const auto blocks = std::make_unique<SampledBlocks>();
    for (std::uint64_t block = 1; block <= 300'000; ++block) blocks->add(block * 48);
    for (std::uint64_t block = 1; block <= 300'000; ++block)
        ASSERT_TRUE(blocks->remove(block * 48));
}

TEST(AddressTable, AgreesWithAMapAsItGrowsAndShrinks) {
    std::mt19937_64 random(1);
    AddressTable<Entry> table;
    std::map<std::uint64_t, std::uint64_t> model;
    for (std::uint64_t step = 1; step <= 100'000; ++step) {
        const std::uint64_t address = random() % 20'000 * 4096;
        if (model.contains(address))
            ASSERT_EQ(table.take(address).value, model.extract(address).mapped());
        else if (step % 2 == 0 && table.tryInsert(AddressHash(address), {address, step}))
            model[address] = step;
        else if (table.find(address) == nullptr)
            model[address] = table.insert({address, step}).value;
        else
            FAIL() << "found an address that is absent";
    }
    for (const auto& [address, value] : model)
        ASSERT_FALSE(table.tryInsert(AddressHash(address), {address, 1}));
    for (std::uint64_t filler = 0; filler < 300'000; ++filler) table.insert({filler * 2 + 1, 1});
    for (std::uint64_t filler = 0; filler < 300'000; ++filler) table.take(filler * 2 + 1);
    table.shrinkIfSparse();

    std::map<std::uint64_t, std::uint64_t> listed;
    table.forEach([&](const Entry& entry) { listed[entry.address] = entry.value; });
    EXPECT_EQ(listed, model);
    EXPECT_EQ(table.size(), model.size());
    for (const auto& [address, value] : model) ASSERT_EQ(table.take(address).value, value);
}

TEST(SweptInterner, KeepsMarkedKeysUnderTheirIdsAndNeverRepeatsAnId) {
    std::mt19937 random(2);
    SweptInterner<std::string> interner;
    std::map<std::string, std::pair<Index, protocol::Id>> model;
    protocol::Id lastId = 0;
    for (int step = 1; step <= 50'000; ++step) {
        const std::string key = "key " + std::to_string(random() % 5000);
        const auto [index, isNew] = interner.intern(key);
        ASSERT_EQ(isNew, !model.contains(key));
        if (isNew) model[key] = {index, ++lastId};
        ASSERT_EQ(std::pair(index, interner.id(index)), model[key]);
        ASSERT_EQ(interner.key(index), key);
        if (step % 4000 != 0) continue;
        std::erase_if(model, [&](const auto& kept) {
            return random() % 2 == 0 || !interner.mark(kept.second.first);
        });
        interner.sweep();
        ASSERT_EQ(interner.size(), model.size());
    }
}

// Each entry is 10,000 bytes of one letter; capitals are checkpoints.
void add(History& history, std::string_view letters) {
    for (const char letter : letters)
        history.add(std::make_shared<protocol::Bytes>(10'000, letter), letter < 'a');
}

std::string read(const History& history, History::Cursor& cursor) {
    std::string letters;
    for (const SharedBytes& entry : history.read(cursor, SIZE_MAX))
        letters += static_cast<char>(entry->front());
    return letters;
}

TEST(History, ANewViewerStartsEarlyAndOneThatFellBehindStartsLate) {
    History history(55'000);
    History::Cursor early;
    add(history, "ab");
    EXPECT_EQ(read(history, early), "ab");
    add(history, "cdEfGhij");
    History::Cursor late;
    EXPECT_EQ(read(history, late), "EfGhij");
    EXPECT_EQ(read(history, early), "Ghij");
}

TEST(History, AsksForACheckpointOnlyWhenAViewerHasNowhereToStart) {
    History history(35'000);
    History::Cursor keepingUp;
    for (const char* const letter : {"a", "B", "c", "d", "e", "f", "g"}) {
        add(history, letter);
        EXPECT_FALSE(history.needsCheckpoint(keepingUp));
        EXPECT_EQ(read(history, keepingUp), letter);
    }
    History::Cursor joining;
    EXPECT_TRUE(history.needsCheckpoint(joining));
    EXPECT_EQ(read(history, joining), "");
    history.add(std::make_shared<protocol::Bytes>(1'000'000, 'H'), true);
    add(history, "i");
    EXPECT_EQ(read(history, joining), "Hi");
}

}  // namespace
}  // namespace tidemark::client
