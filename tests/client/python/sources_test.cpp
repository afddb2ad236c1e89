// The way of a source frame from a thread's slots into the collector's dictionary.
#include <gtest/gtest.h>
#include <algorithm>
#include <random>

#include "client/python/source_slots.hpp"
#include "client/stacks/peek.hpp"
#include "client/stream/dictionary.hpp"

namespace tidemark::client {
namespace {

class Sources : public ::testing::Test {
protected:
    // Each line has a file of its own, named after it.
    Index stackOf(std::uint64_t serial, const std::vector<std::uint32_t>& lines) {
        std::vector<FramePayload> frames;
        for (const std::uint32_t line : lines) {
            const auto slot = slots[serial].find(scramble(line), [&](std::size_t filled) {
                const std::array<std::uint32_t, 2> header{line, 1};
                dictionary.addSource(sourceIdentity(serial, filled),
                                     std::string(reinterpret_cast<const char*>(&header), 8) + "f" +
                                         std::to_string(line));
                return true;
            });
            frames.push_back({kSourceModule, sourceIdentity(serial, slot.value())});
        }
        return dictionary.stack(frames);
    }

    // The lines of a stack, as a reader that has only a checkpoint would find them.
    std::vector<std::uint32_t> restated(Index stack) const {
        std::map<protocol::Id, std::string> texts;
        std::map<std::uint64_t, std::uint32_t> lineAt;
        std::map<protocol::Id, std::uint32_t> lineOfFrame;
        std::map<protocol::Id, protocol::StackDef> stacks{{0, {}}};
        dictionary.restate({}, [&](const protocol::Definitions& chunk) {
            for (const auto& text : chunk.texts) texts[text.id] = text.text;
            for (const auto& source : chunk.sources) {
                EXPECT_EQ(texts.at(source.function), "f");
                EXPECT_EQ(texts.at(source.file), std::to_string(source.line));
                lineAt[protocol::kSourceOffset + source.id] = source.line;
            }
            for (const auto& frame : chunk.frames) lineOfFrame[frame.id] = lineAt.at(frame.offset);
            for (const auto& definition : chunk.stacks) {
                EXPECT_TRUE(stacks.contains(definition.caller));
                stacks[definition.id] = definition;
            }
        });
        std::vector<std::uint32_t> lines;
        for (protocol::Id id = dictionary.stackId(stack); id != 0; id = stacks.at(id).caller)
            lines.push_back(lineOfFrame.at(stacks.at(id).frame));
        return lines;
    }

    void sweepAllBut(Index stack, Index thread) {
        stream.flush(0, {});
        dictionary.markStack(stack);
        dictionary.markThread(thread);
        dictionary.sweep();
    }

    StreamWriter stream{{}, {}};
    Dictionary dictionary{stream};
    std::map<std::uint64_t, python::SourceSlots> slots;
};

TEST_F(Sources, StayRightAndBoundedThroughSlotReuseAndSweeps) {
    const Index thread = dictionary.thread(1, 1);
    std::mt19937 random(1);
    std::vector<std::uint32_t> lines(kFramesPerRecord);
    for (int round = 0; round < 20; ++round) {
        Index stack = 0;
        for (int count = 0; count < 32; ++count) {
            std::ranges::generate(lines, [&] { return random() % (4 * kSourceSlots); });
            stack = stackOf(1, lines);
        }
        sweepAllBut(stack, thread);
        ASSERT_EQ(restated(stack), lines);
        ASSERT_LT(dictionary.size(), kSourceSlots + 4 * lines.size());
    }
}

TEST_F(Sources, OfAThreadThatHasEndedLastAsLongAsItsStacks) {
    dictionary.thread(1, 1);
    dictionary.thread(2, 2);
    const Index kept = stackOf(1, {7, 8});
    stackOf(2, {9});
    sweepAllBut(kept, 0);
    EXPECT_EQ(restated(kept), (std::vector<std::uint32_t>{7, 8}));
    sweepAllBut(0, 0);
    EXPECT_EQ(dictionary.size(), 0U);
}

TEST_F(Sources, TheNoteOutlastsSweeps) {
    dictionary.addSource(kStackNoteIdentity, "why");
    sweepAllBut(0, 0);
    protocol::Definitions restated;
    dictionary.restate({}, [&](const protocol::Definitions& chunk) { restated = chunk; });
    EXPECT_EQ(restated.texts.at(0).text, "why");
    EXPECT_EQ(restated.stackNotes.at(0).text, restated.texts.at(0).id);
}

}  // namespace
}  // namespace tidemark::client
