// Runs SQLite on several threads, with a leak to find. At the end it prints SQLite's own count of
// its memory, which Tidemark's figures should equal.
#include <sqlite3.h>
#include <tidemark/tidemark.hpp>

#include <array>
#include <atomic>
#include <barrier>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "shop.hpp"
#include "sqlite_hooks.hpp"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kShops = 3;
constexpr auto kStepTime = 100ms;

std::atomic<bool> interrupted = false;

void serveCustomers(Shop& shop, int number, int step) {
    TIDEMARK_ZONE("serve customers");
    shop.takeOrders(150 + (step * 37 + number * 101) % 200);
    shop.printReceipts();
    if (step % 7 == number * 2) shop.rankCustomers();
    if (step % 25 == 24 - number * 3) {
        TIDEMARK_MARK("shop " + std::to_string(number + 1) + " archives its orders");
        shop.archiveOrders();
    }
}

void runShops(std::chrono::duration<double> duration) {
    const Clock::time_point start = Clock::now();
    std::array<std::int64_t, kShops> openOrders{};
    int step = 0;
    bool open = true;
    std::barrier endOfStep(kShops, [&]() noexcept {
        TIDEMARK_COUNTER("open orders", openOrders[0] + openOrders[1] + openOrders[2]);
        std::this_thread::sleep_until(start + ++step * kStepTime);
        TIDEMARK_STEP();
        open = !interrupted && step * kStepTime < duration;
    });
    std::vector<std::jthread> threads;
    threads.reserve(kShops);
    for (int number = 0; number < kShops; ++number)
        threads.emplace_back([&, number] {
            TIDEMARK_THREAD_NAME("shop " + std::to_string(number + 1));
            Shop shop;
            while (open) {
                serveCustomers(shop, number, step);
                openOrders[number] = shop.openOrders();
                endOfStep.arrive_and_wait();
            }
        });
}

}  // namespace

int main(int argc, char** argv) {
    const bool timed = argc == 3 && std::string(argv[1]) == "--seconds";
    const double seconds = timed ? std::atof(argv[2]) : 120;
    if ((argc != 1 && !timed) || !(seconds > 0)) {
        std::fprintf(stderr, "usage: %s [--seconds N]\n", argv[0]);
        return 2;
    }
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });

    recordSqliteMemory();
    runShops(std::chrono::duration<double>(seconds));
    std::printf("sqlite3_memory_used=%lld sqlite3_memory_highwater=%lld\n", sqlite3_memory_used(),
                sqlite3_memory_highwater(0));
}
