// Random load tests with no steps: a start, a load, an idle end and a tear-down. Only the load
// decides whether there is growth.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "finding_checks.hpp"
#include "stream_writer.hpp"

namespace tidemark::server::test {
namespace {

constexpr Time kMillisecond = 1'000'000;
constexpr Time kSecond = 1000 * kMillisecond;
constexpr std::uint64_t kEntryBytes = 256 << 10;

class LoadedServer {
public:
    explicit LoadedServer(unsigned seed)
        : random_(seed), requests_(between(40, 400)), gap_(between(2, 30) * kMillisecond) {}

    int requests() const { return requests_; }
    Time gap() const { return gap_; }
    int between(int least, int most) { return least + int(random_() % (most - least + 1)); }

    // Leaves `entries` at the site that is judged.
    void serve(std::size_t entries, Time gap) {
        writer_.now += gap * between(80, 120) / 100;
        const std::size_t request = allocate(scratch_, 100);
        hold(entries);
        writer_.release(request);
    }

    void serveAll(const std::function<std::size_t(int)>& entriesAt) {
        for (int request = 1; request <= requests_; ++request) serve(entriesAt(request), gap_);
    }

    void start() {
        const int kind = between(0, 2);
        if (kind == 1) writer_.now += between(1, 60) * kSecond;
        if (kind != 2) return;
        // It makes far more allocations than the load.
        for (int module = 0; module < 40; ++module) loadModule(100);
    }

    void loadModule(int blocks) {
        const std::size_t site = writer_.site("module", 1, writer_.stack({8 * ++modules_}));
        for (int block = 0; block < blocks; ++block) {
            writer_.now += kMillisecond;
            allocate(site, 2000);
        }
    }

    void idle() {
        const int kind = between(0, 2);
        const Time end = writer_.now + (kind == 0 ? 0 : between(500, 30'000) * kMillisecond);
        // A timer that allocates in bursts.
        const Time period = between(40, 100) * gap_;
        while (kind == 2 && writer_.now + period < end) {
            writer_.now += period;
            for (int block = 0; block < 5; ++block) writer_.release(allocate(timer_, 32));
        }
        writer_.now = end;
    }

    Findings shutDown() {
        const bool freesAll = between(0, 1) == 0;
        for (int block = 0; block < 100; ++block) {
            writer_.now += 50'000;
            writer_.release(allocate(timer_, 500));
        }
        while (freesAll && !held_.empty()) {
            writer_.now += 100'000;
            hold(held_.size() - 1);
        }
        writer_.end();
        return findFindings(*captureOf(writer_.chunks), {.growthOnly = true});
    }

    void churn(int blocks) {
        for (int block = 0; block < blocks; ++block) writer_.release(allocate(scratch_, 100));
    }

    void rest(Time length) { writer_.now += length; }

private:
    std::size_t allocate(std::size_t site, std::uint64_t size) {
        return writer_.allocate(site, size, address_ += kEntryBytes);
    }

    void hold(std::size_t entries) {
        while (held_.size() < entries) held_.push_back(allocate(site_, kEntryBytes));
        for (; held_.size() > entries; held_.pop_back()) writer_.release(held_.back());
    }

    std::mt19937 random_;
    int requests_;
    Time gap_;
    StreamWriter writer_;
    std::size_t site_ = writer_.site("site", 1);
    std::size_t scratch_ = writer_.site("scratch", 1);
    std::size_t timer_ = writer_.site("timer", 1);
    std::uint64_t address_ = 0;
    std::uint64_t modules_ = 0;
    std::vector<std::size_t> held_;
};

using Load = std::function<void(LoadedServer&)>;
constexpr unsigned kSeeds = 40;

Findings findingsUnder(const Load& load, LoadedServer& server) {
    server.start();
    load(server);
    server.idle();
    return server.shutDown();
}

TEST(LoadTest, ShowsALeakWhateverComesBeforeAndAfterIt) {
    const std::map<std::string, Load> loads{
        {"steady", [](LoadedServer& server) { server.serveAll([](int at) { return at; }); }},
        {"in one request of six",
         [](LoadedServer& server) { server.serveAll([](int at) { return at / 6 * 6; }); }},
        {"under a sawtooth",
         [](LoadedServer& server) { server.serveAll([](int at) { return at + at % 4 * 3; }); }},
        {"in two loads with a rest between",
         [](LoadedServer& server) {
             server.serveAll([](int at) { return at; });
             server.rest(server.between(1, 20) * kSecond);
             server.serveAll([&](int at) { return server.requests() + at; });
         }},
        {"in heavy requests, and then a timer that is nearly as frequent",
         [](LoadedServer& server) {
             for (int at = 1; at <= 60; ++at) {
                 server.serve(at, 10 * kMillisecond);
                 server.churn(50);
             }
             for (int tick = 0; tick < 40; ++tick) server.serve(60, 100 * kMillisecond);
         }},
        {"slowly, after filling quickly",
         [](LoadedServer& server) {
             for (int at = 1; at <= 200; ++at) server.serve(at, kMillisecond);
             for (int at = 1; at <= 30; ++at) server.serve(200 + at, 100 * kMillisecond);
         }},
    };
    for (const auto& [name, load] : loads)
        for (unsigned seed = 0; seed < kSeeds; ++seed) {
            LoadedServer server(seed);
            EXPECT_EQ(kindsAndLabelsOf(findingsUnder(load, server)), "growth site")
                << name << ", seed " << seed;
        }
}

TEST(LoadTest, ShowsAShortLeakBetweenASlowStartAndASlowExit) {
    LoadedServer server(1);
    for (int module = 0; module < 100; ++module) server.loadModule(100);
    for (int at = 1; at <= 20; ++at) server.serve(at, 10 * kMillisecond);
    server.serve(0, 400 * kMillisecond);
    server.rest(1500 * kMillisecond);
    EXPECT_EQ(server.shutDown().list.at(0).bytes, 20 * kEntryBytes);
}

TEST(LoadTest, GivesTheBytesAndTheRateOfTheLoadAlone) {
    for (unsigned seed = 0; seed < kSeeds; ++seed) {
        LoadedServer server(seed);
        const Load steady = [](LoadedServer& one) { one.serveAll([](int at) { return at; }); };
        const Finding finding = findingsUnder(steady, server).list.at(0);
        const double rate = double(kEntryBytes) * kSecond / double(server.gap());
        EXPECT_EQ(finding.bytes, server.requests() * kEntryBytes) << seed;
        EXPECT_NEAR(evidenceOf(finding, "bytes_per_second"), rate, rate / 10) << seed;
    }
}

TEST(LoadTest, BlamesNothingThatSettlesWhileTheWorkGoesOn) {
    const std::map<std::string, Load> loads{
        {"a cache",
         [](LoadedServer& server) {
             const int limit = server.requests() * server.between(10, 65) / 100;
             server.serveAll([&](int at) { return std::min(at, limit); });
         }},
        {"a cache whose hits allocate less often",
         [](LoadedServer& server) {
             server.serveAll([](int at) { return at; });
             const int slowing = server.between(2, 10);
             for (int hit = 0; hit < std::max(server.requests() / slowing, 8); ++hit)
                 server.serve(server.requests(), slowing * server.gap());
         }},
        {"a cache that fills ever slower",
         [](LoadedServer& server) {
             server.serveAll(
                 [&](int at) { return 300 * (1 - std::exp(-6.0 * at / server.requests())); });
         }},
        {"a cache that evicts",
         [](LoadedServer& server) {
             const int limit = server.requests() / 2;
             server.serveAll([&](int at) { return at < limit ? at : limit - at % 3; });
         }},
        {"set-up, then work",
         [](LoadedServer& server) {
             for (int at = 1; at <= 100; ++at) server.serve(at, kMillisecond);
             server.serveAll([](int) { return 100; });
         }},
        {"a quick set-up, then nothing",
         [](LoadedServer& server) {
             for (int at = 1; at <= 300; ++at) server.serve(at, kMillisecond / 10);
             server.rest(kSecond);
         }},
        {"a start-up that fills one table from ever new code",
         [](LoadedServer& server) {
             for (int at = 1; at <= 300; ++at) {
                 server.loadModule(1);
                 server.serve(at, kMillisecond);
             }
         }},
        {"a sawtooth",
         [](LoadedServer& server) {
             const int period = server.requests() / server.between(3, 10);
             server.serveAll([&](int at) { return at % period; });
         }},
    };
    for (const auto& [name, load] : loads)
        for (unsigned seed = 0; seed < kSeeds; ++seed) {
            LoadedServer server(seed);
            EXPECT_EQ(kindsAndLabelsOf(findingsUnder(load, server)), "")
                << name << ", seed " << seed;
        }
}

}  // namespace
}  // namespace tidemark::server::test
