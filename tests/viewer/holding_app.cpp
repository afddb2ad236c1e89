// A program for `tidemark run`, whose lost and held bytes are known. It waits for a line of input
// before it loses each further block, and ends with its input.
#include <unistd.h>

#include <array>
#include <cstdlib>

struct Ring {
    Ring* next;
    void* payload;
};

struct Shop {
    void* till;
    void* stock;
};

Shop* shop;
void* spare;

namespace {

void* lastLost;

// The blocks of one call site end up with two holders, and one is lost.
[[gnu::noinline]] void openShop() {
    shop = static_cast<Shop*>(std::calloc(1, sizeof(Shop)));
    const std::array places{&shop->stock, &spare, &lastLost};
    for (std::size_t i = 0; i < places.size(); ++i) *places[i] = std::malloc(65536 >> (2 * i));
    lastLost = nullptr;
}

[[gnu::noinline]] void loseRing() {
    auto* ring = static_cast<Ring*>(std::calloc(1, sizeof(Ring)));
    ring->next = static_cast<Ring*>(std::calloc(1, sizeof(Ring)));
    ring->next->next = ring;
    ring->payload = std::malloc(8192);
}

[[gnu::noinline]] void loseOneMore() {
    lastLost = std::malloc(1024);
    lastLost = nullptr;
}

// Stale pointers on the stack would keep lost blocks reachable.
[[gnu::noinline]] void clearStack() {
    std::array<volatile char, 16384> frames;
    for (volatile char& byte : frames) byte = 0;
}

}  // namespace

int main() {
    openShop();
    loseRing();
    char line = '\n';
    while (true) {
        clearStack();
        if (write(STDOUT_FILENO, "+", 1) != 1 || read(STDIN_FILENO, &line, 1) != 1) return 0;
        loseOneMore();
    }
}
