// The collector's inner loops give the same stream as its general path.
#include <gtest/gtest.h>
#include <random>

#include "client/collector/plain_run.hpp"
#include "client/stream/checkpoint.hpp"

namespace tidemark::client {
namespace {

// Mostly bursts in one pool. Among them are labels, doubled addresses, unmatched frees, impossible
// sizes, sampled blocks, and blocks in those of another pool.
std::vector<Record> randomMemoryEvents(std::uint64_t seed) {
    constexpr std::uint64_t kPoolBytes = std::uint64_t{1} << 30;
    std::mt19937_64 random(seed);
    std::vector<Record> events(140'000);  // more than two chunks
    std::vector<bool> isLive(4 * 512);
    Record last{};
    for (Record& event : events) {
        event.ticks = last.ticks + random() % 3 * (random() % 500 == 0 ? 100'000 : 1);
        event.pool = random() % 100 == 0 ? random() % 4 : last.pool;
        const std::uint64_t place = random() % 512;
        event.first = (std::min(event.pool, Slot{2}) + 1) * kPoolBytes + place * 4096;
        const bool isMistake = random() % 200 == 0;
        const bool frees = isLive[event.pool * 512 + place] != isMistake;
        isLive[event.pool * 512 + place] = !frees;
        event.kind = frees ? RecordKind::Free : RecordKind::Allocate;
        if (!frees && random() % 200 == 0) event.kind = RecordKind::AllocateSampled;
        if (!frees) event.second = random() % 1000 == 0 ? ~0UL : random() % 4096;
        event.text = random() % 50 == 0 ? 1 + random() % 3 : 0;
        last = event;
    }
    return events;
}

class PairedEvents final : public Sink {
public:
    PairedEvents(const std::vector<Record>& events, bool mayTakeInnerLoops) {
        thread_.index = dictionary_.thread(1, 1);
        thread_.id = dictionary_.threadId(thread_.index);
        for (Slot slot = 1; slot <= 3; ++slot)
            thread_.text(slot) = dictionary_.text("label " + std::to_string(slot));
        constexpr std::size_t kPerZone = 1000;
        for (std::size_t first = 0; first < events.size(); first += kPerZone) {
            thread_.beginZone(thread_.text(1 + first / kPerZone % 3), time_, false);
            RecordRun run{0, &events[first], &events[first] + kPerZone, ~0UL};
            while (run.next != run.end) take(run, mayTakeInnerLoops);
            thread_.endZone(time_, dictionary_, writer_.timeline());
        }
        writer_.flush(time_, {});
        client::writeCheckpoint(liveSet_, dictionary_, writer_, time_, {});
        liveSet_.window().forEach([this](std::uint64_t sequence, const EventWindow::Event& event) {
            window.push_back({sequence, static_cast<std::uint64_t>(event.time), event.address,
                              event.size, event.poolBytesAfter, event.totalBytesAfter, event.site});
        });
        for (const Pool& pool : liveSet_.pools()) peaks.push_back(pool.peakSinceReset);
        peaks.push_back(liveSet_.peakSinceReset());
    }

    void write(Part /*part*/, protocol::ByteView bytes) override {
        stream.insert(stream.end(), bytes.begin(), bytes.end());
    }

    protocol::Bytes stream;
    std::vector<std::array<std::uint64_t, 7>> window;
    std::vector<std::uint64_t> peaks;
    std::ptrdiff_t takenByInnerLoops = 0;

private:
    void take(RecordRun& run, bool mayTakeInnerLoops) {
        constexpr BlockClock kStepInFourTicks{0, 0, std::int64_t{1} << 62};
        const Record& record = *run.next;
        Pool& pool = liveSet_.pools().named("pool " + std::to_string(record.pool));
        if (mayTakeInnerLoops) plainRun_.take(thread_, pool, run, kStepInFourTicks, time_);
        takenByInnerLoops += run.next - &record;
        if (run.next != &record) return;
        ++run.next;
        time_ = kStepInFourTicks.stepOf(record.ticks) * protocol::kBlockTimeStep;
        const BlockEvent event{time_, thread_, pool, record.first, 0};
        if (record.kind == RecordKind::Free)
            return liveSet_.release(event, thread_.text(record.text));
        const std::uint32_t weight = record.kind == RecordKind::AllocateSampled ? 4 : 1;
        liveSet_.allocate(event, record.second, thread_.text(record.text),
                          dictionary_.traits({.counting = {weight}}));
    }

    EventSource source_;
    StreamWriter writer_{{}, {this}};
    Dictionary dictionary_{writer_};
    BlocksByAddress liveSet_{source_, writer_, dictionary_};
    PlainRun plainRun_{liveSet_};
    AppThread thread_;
    protocol::Time time_ = 0;
};

TEST(PlainRun, GivesTheSameStreamAsTheGeneralPath) {
    for (const std::uint64_t seed : {1, 2, 3, 4}) {
        const std::vector<Record> events = randomMemoryEvents(seed);
        const auto general = std::make_unique<PairedEvents>(events, false);
        const auto plain = std::make_unique<PairedEvents>(events, true);
        EXPECT_GT(plain->takenByInnerLoops, std::ssize(events) / 3) << seed;
        EXPECT_TRUE(plain->stream == general->stream) << seed;
        EXPECT_TRUE(plain->window == general->window) << seed;
        EXPECT_EQ(plain->peaks, general->peaks) << seed;
    }
}

}  // namespace
}  // namespace tidemark::client
