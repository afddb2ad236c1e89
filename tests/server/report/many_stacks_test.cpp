// The answers that spare time and memory for very many stacks, against the plain ways of getting
// them: walking each stack, and listing every group.
#include <gmock/gmock.h>

#include <random>

#include "exported_program.hpp"
#include "server/analysis/compare/difference.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/output/report/answers.hpp"
#include "server/query/telling_frames.hpp"

namespace tidemark::server::test {
namespace {

class ManyStacks : public ::testing::TestWithParam<unsigned> {
protected:
    // Stacks branch off earlier ones, and sizes often tie.
    CapturePtr randomCapture(const std::string& name) {
        const std::vector<nlohmann::json> native{
            nativeFrame("load", 1),
            nativeFrame("load", 2),
            nativeFrame("parse", 3),
            nativeFrame("helper", 4, true),
            nativeFrame("std::vector<int>::push_back(int)", 5, true),
            nativeFrame("xmalloc", 6),
            libraryFrame("", "/lib/libc.so.6", 1),
            libraryFrame("", "/lib/libz.so", 2),
            libraryFrame("", "/lib/libz.so", 3),
            libraryFrame("inflate", "/lib/libz.so", 4),
            libraryFrame("c10::alloc_cpu(unsigned long)", "/lib/libtorch.so", 5),
            libraryFrame("at::_ops::empty::call()", "/lib/libtorch.so", 6),
            libraryFrame("at::_ops::mm::call()", "/lib/libtorch.so", 7),
            libraryFrame("torch::autograd::MmBackward0::apply()", "/lib/libtorch.so", 8)};
        const std::vector<nlohmann::json> python{pythonFrame("/app/main.py", 1),
                                                 pythonFrame("/app/main.py", 2),
                                                 pythonFrame("/venv/site-packages/numpy.py", 3),
                                                 pythonFrame("/usr/lib/python3.11/os.py", 4),
                                                 pythonFrame("<frozen importlib._bootstrap>", 5)};
        ExportedProgram program;
        std::vector<ExportedProgram::Frames> stacks{
            nlohmann::json::array({nativeFrame("main", 9)})};
        for (int site = 0; site < 400; ++site) {
            ExportedProgram::Frames frames = stacks[random() % stacks.size()];
            for (unsigned more = random() % 4; more > 0; --more) {
                const auto& kinds = random() % 12 == 0 ? python : native;
                frames.insert(frames.begin(), 1 + random() % 2, kinds[random() % kinds.size()]);
            }
            program.allocate(frames, 16 << random() % 3, random() % 4 == 0 ? "b" : "a",
                             random() % 4 == 0 ? "x" : "", static_cast<int>(1 + random() % 3));
            stacks.push_back(std::move(frames));
        }
        return program.open(sandbox, name);
    }

    std::mt19937 random{GetParam()};
    tidemark::test::Sandbox sandbox;
};

auto figuresOfGroup(const HolderGroup& group) {
    return std::tuple(group.poolName, group.label, group.stack, group.count, group.bytes,
                      group.sites);
}

// `few` has the first three groups of each pool of `all`, and counts the rest.
void expectFirstThree(const Holders& few, const Holders& all) {
    std::map<PoolId, int> seen;
    std::vector<decltype(figuresOfGroup({}))> expected;
    for (const HolderGroup& group : all.groups)
        if (++seen[group.pool] <= 3) expected.push_back(figuresOfGroup(group));
    decltype(expected) actual;
    std::ranges::transform(few.groups, std::back_inserter(actual), figuresOfGroup);
    EXPECT_EQ(actual, expected);
    EXPECT_LT(few.groups.size(), all.groups.size());
    EXPECT_EQ(few.groupCount(), all.groups.size());
    EXPECT_EQ(std::tie(few.count, few.bytes), std::tie(all.count, all.bytes));
}

Holders mostBlocksFirst(Holders holders) {
    std::ranges::stable_sort(holders.groups, std::greater(), &HolderGroup::count);
    return holders;
}

Holders joinByPythonLine(const Capture& capture, Holders holders) {
    std::map<std::tuple<std::string, std::uint32_t, PoolId, std::string>, std::size_t> places;
    std::vector<HolderGroup> joined;
    for (const HolderGroup& group : holders.groups) {
        const std::vector<SourceFrame> frames = framesOf(capture, group.stack);
        std::size_t place = joined.size();
        if (const auto own = std::ranges::find_if(frames, isOwnPython); own != frames.end())
            place = places.try_emplace({own->file, own->line, group.pool, group.label}, place)
                        .first->second;
        if (place == joined.size()) {
            joined.push_back(group);
            continue;
        }
        HolderGroup& sum = joined[place];
        sum.count += group.count;
        sum.bytes += group.bytes;
        sum.sites.insert(sum.sites.end(), group.sites.begin(), group.sites.end());
        std::ranges::sort(sum.sites);
    }
    std::ranges::stable_sort(joined, std::greater(), &HolderGroup::bytes);
    holders.groups = std::move(joined);
    return holders;
}

TEST_P(ManyStacks, TellingFramesAreThoseOfEachWholeStack) {
    const CapturePtr capture = randomCapture("a");
    const auto placeOf = [](const SourceFrame& frame) {
        return std::tuple(frame.function, frame.line, frame.offset);
    };
    TellingFrames frames(*capture);
    for (StackIndex stack = indexLimitsOf(*capture).stacks; stack-- > 0;) {
        std::vector<decltype(placeOf({}))> expected;
        std::ranges::transform(tellingFrames(framesOf(*capture, stack)),
                               std::back_inserter(expected), placeOf);
        decltype(expected) actual;
        frames.forEach(stack, [&](TellingFrames::Index frame) {
            actual.push_back(placeOf(frames.describe(frame)));
            return true;
        });
        ASSERT_EQ(actual, expected) << stack;
    }
}

TEST_P(ManyStacks, ARuleHidesTheSitesThatHaveItsFrame) {
    const CapturePtr capture = randomCapture("a");
    const Suppressions rules = parseSuppressions("leak:inflate\nleak:helper\nleak:numpy.py", "");
    std::vector<std::uint64_t> expected(rules.size());
    const Leaks leaks = findLeaks(*capture, rules);
    for (SiteIndex site = 1; site < indexLimitsOf(*capture).sites; ++site) {
        const auto rule = findSuppression(rules, framesOf(*capture, siteOf(*capture, site).stack));
        if (rule && !leaks.runtimeSites[site])
            expected[*rule] += figuresOfSite(*capture, site).liveBytes;
    }
    for (std::size_t rule = 0; rule < rules.size(); ++rule)
        EXPECT_EQ(leaks.rules[rule].bytes, expected[rule]);
    EXPECT_GT(leaks.suppressed.bytes, 0U);
}

TEST_P(ManyStacks, ALimitedListIsTheStartOfTheWholeOne) {
    const CapturePtr capture = randomCapture("a");
    for (const Grouping grouping : {Grouping::StackAndLabel, Grouping::Stack}) {
        const auto find = [&](const GroupLimit& limit) {
            return findHolders(*capture, {}, grouping, {}, limit);
        };
        const Holders all = find({});
        expectFirstThree(find({3}), all);
        expectFirstThree(find({3, true}), mostBlocksFirst(all));
        expectFirstThree(find({3, false, true}), joinByPythonLine(*capture, all));
        expectFirstThree(find({3, true, true}),
                         mostBlocksFirst(joinByPythonLine(*capture, mostBlocksFirst(all))));
    }
}

TEST_P(ManyStacks, ALimitedDifferenceIsTheStartOfTheWholeOne) {
    const CapturePtr before = randomCapture("a");
    const CapturePtr after = randomCapture("b");
    for (const Grouping grouping : {Grouping::StackAndLabel, Grouping::Stack, Grouping::Label}) {
        const Difference all =
            findDifference({*before, findHolders(*before, {}, grouping)},
                           {*after, findHolders(*after, {}, grouping)}, grouping);
        const Difference few = Comparer(*before, *after, grouping)
                                   .compare(findShares(*before, {}, grouping, {}),
                                            findShares(*after, {}, grouping, {}), {20});
        ASSERT_EQ(few.changes.size(), std::min<std::size_t>(all.changes.size(), 20));
        EXPECT_EQ(few.changes.size() + few.unlisted, all.changes.size());
        EXPECT_EQ(few.bytes, static_cast<std::int64_t>(overviewOf(*after).total.liveBytes() -
                                                       overviewOf(*before).total.liveBytes()));
        for (std::size_t row = 0; row < few.changes.size(); ++row)
            for (const auto side : {&Change::before, &Change::after})
                EXPECT_EQ(figuresOfGroup(few.changes[row].*side),
                          figuresOfGroup(all.changes[row].*side));
    }
}

// Few lines are aligned, which an edit does not disturb. Very many are paired if they are equal.
TEST(Pairing, FindsTheOneNewSiteAmongThoseOfAChain) {
    const tidemark::test::Sandbox sandbox;
    for (const auto& [sites, shift] : {std::pair(50, 7), std::pair(2100, 0)}) {
        std::array<CapturePtr, 2> captures;
        for (const int side : {0, 1}) {
            ExportedProgram program;
            const auto allocate = [&](int line, std::uint64_t size) {
                program.allocate({nativeFrame("load", line), nativeFrame("main", 1)}, size);
            };
            for (int site = 1; site <= sites; ++site) allocate(2 * site + side * shift, site);
            if (side == 1) allocate(21 + shift, 9999);
            captures[side] = program.open(sandbox, std::to_string(sites + side));
        }
        const auto holdersIn = [&](int side) {
            return findHolders(*captures[side], {}, Grouping::StackAndLabel);
        };
        const Difference difference =
            findDifference({*captures[0], holdersIn(0)}, {*captures[1], holdersIn(1)});
        ASSERT_EQ(difference.changes.size(), 1U) << sites;
        EXPECT_EQ(difference.changes[0].before.bytes, 0U);
        EXPECT_EQ(difference.changes[0].after.bytes, 9999U);
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ManyStacks, ::testing::Range(1U, 5U));

}  // namespace
}  // namespace tidemark::server::test
