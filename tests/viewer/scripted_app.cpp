// An app for the viewer to watch:
//   scripted-app awkward | nested | spike | threads COUNT | steps COUNT | pulses COUNT RATE
#include <tidemark/tidemark.hpp>

#include <bitset>
#include <chrono>
#include <cstdio>
#include <random>
#include <string>
#include <thread>

namespace {

void recordAwkwardThings() {
    TIDEMARK_THREAD_NAME("<i>main</i>");
    TIDEMARK_ZONE("<h1>zone</h1>");
    TIDEMARK_MARK("<a href='x'>mark</a>");
    TIDEMARK_COUNTER("&counter", 1e308);
    TIDEMARK_ALLOC_LABELED("<u>pool</u>", 0, 4096, "<b>bold</b> &amp; %1\n\xff");
    TIDEMARK_ALLOC_LABELED("<u>pool</u>", 0x9000, 100, "small");
    TIDEMARK_ALLOC_LABELED("<u>pool</u>", 0x9000, 200, "small");
    TIDEMARK_FREE_IN("<u>pool</u>", 0x7000);
    std::getchar();
}

void recordNestedPools() {
    TIDEMARK_POOL("tensors", TIDEMARK_POOL_HOST, 0, "segments");
    TIDEMARK_ALLOC_LABELED("segments", 0x10000, 1000, "segment");
    for (int round = 0; round < 3; ++round) {
        TIDEMARK_ZONE("round");
        TIDEMARK_ALLOC_LABELED("tensors", 0x10000, 900, "output");
        TIDEMARK_FREE_IN("tensors", 0x10000);
    }
    TIDEMARK_ALLOC_LABELED("tensors", 0x10000, 300, "weights");
    TIDEMARK_ZONE_END();  // one too many
    // So that the blocks are wide enough to point at.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

void recordManyThreads(int count) {
    for (int i = 0; i < count; ++i) {
        std::thread([i] {
            TIDEMARK_THREAD_NAME(("worker " + std::to_string(i)).c_str());
            TIDEMARK_ZONE("work");
            TIDEMARK_ALLOC_IN("jobs", i * 64, 64);
        }).join();
    }
}

[[gnu::noinline]] void loadWeights() {
    TIDEMARK_OWNER("model/weights");
    TIDEMARK_ALLOC_LABELED("static", 0x1000000, 1 << 20, "weights");
}

[[gnu::noinline]] void keepOutput(int step) {
    TIDEMARK_OWNER("model/outputs");
    TIDEMARK_ALLOC_LABELED("heap", 0x2000000 + step * 0x10000, 0x10000, "output");
}

[[gnu::noinline]] void churn() {
    TIDEMARK_ZONE("churn");
    for (int i = 0; i < 100; ++i) {
        TIDEMARK_ALLOC_LABELED("heap", 0x100, 64, "scratch");
        TIDEMARK_FREE_IN("heap", 0x100);
    }
}

// 1 MiB once; then in each step 64 KiB that stay, and 100 blocks of 64 B that do not.
[[gnu::noinline]] void recordSteps(int count) {
    loadWeights();
    for (int step = 0; step < count; ++step) {
        keepOutput(step);
        churn();
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        TIDEMARK_STEP();
    }
    std::puts("done");
}

// Replaces random ones of 65,536 blocks, in bursts, at a steady rate.
class SteadyChurn {
public:
    explicit SteadyChurn(double eventsPerSecond) : rate_(eventsPerSecond) {}

    void runFor(std::chrono::microseconds length) {
        for (const auto end = Clock::now() + length; Clock::now() < end;) {
            std::this_thread::sleep_for(std::chrono::microseconds(500));
            for (const double due = rate_ * seconds(); events < due;) replaceOne();
        }
    }
    double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

    double events = 0;

private:
    using Clock = std::chrono::steady_clock;

    void replaceOne() {
        const std::uint64_t draw = random_();
        const std::uint64_t slot = draw % used_.size();
        if (used_[slot]) TIDEMARK_FREE_IN("churn", slot << 12);
        TIDEMARK_ALLOC_IN("churn", slot << 12, 16U << (draw >> 16) % 8);
        events += used_[slot] ? 2 : 1;
        used_[slot] = true;
    }

    double rate_;
    Clock::time_point start_ = Clock::now();
    std::minstd_rand random_;
    std::bitset<65536> used_;
};

// Each adds 1 GiB, at a time that keeps step with no timer.
void recordPulses(int count, double eventsPerSecond) {
    std::mt19937 random(1);
    TIDEMARK_ALLOC_IN("pulses", 0, 1);
    std::getchar();
    SteadyChurn between(eventsPerSecond);
    for (int i = 1; i <= count; ++i) {
        between.runFor(std::chrono::microseconds(120'000 + random() % 80'000));
        const std::int64_t now = TIDEMARK_NOW();
        TIDEMARK_ALLOC_IN("pulses", std::uint64_t{1 << 30} * i, 1 << 30);
        std::printf("pulse%d=%lld\n", i, static_cast<long long>(now));
    }
    between.runFor(std::chrono::milliseconds(200));
    std::printf("events=%.0f rate=%.0f\n", between.events + count + 1,
                between.events / between.seconds());
    std::getchar();
}

// One block of 64 MiB is freed as soon as it is made, among 400,000 events on small ones.
void recordSpike() {
    for (std::uint64_t i = 0; i < 200'000; ++i) {
        if (i == 123'456) {
            TIDEMARK_ALLOC_IN("heap", 1, 64 << 20);
            TIDEMARK_FREE_IN("heap", 1);
        }
        TIDEMARK_ALLOC_IN("heap", 0, 1 + i % 1000);
        TIDEMARK_FREE_IN("heap", 0);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::string script = argc > 1 ? argv[1] : "";
    if (script == "awkward") {
        recordAwkwardThings();
    } else if (script == "nested") {
        recordNestedPools();
    } else if (script == "spike") {
        recordSpike();
    } else if (script == "threads" && argc > 2) {
        recordManyThreads(std::stoi(argv[2]));
    } else if (script == "steps" && argc > 2) {
        recordSteps(std::stoi(argv[2]));
    } else if (script == "pulses" && argc > 3) {
        recordPulses(std::stoi(argv[2]), std::stod(argv[3]));
    } else {
        return 2;
    }
}
