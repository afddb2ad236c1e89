// Leaves a large heap behind for the scan: blocks of 100 bytes, in one of several shapes.
//   tidemark-bench-heap SHAPE BLOCKS [wait]
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <vector>

struct Item {
    Item* left;
    Item* right;
    std::array<char, 84> payload;
};

Item* root;
std::vector<Item*>* table;

int main(int argc, char** argv) {
    constexpr std::size_t kItemBytes = 100;
    const std::string_view shape = argv[1];
    std::vector<Item*> items(std::strtoull(argv[2], nullptr, 10));
    for (Item*& item : items) item = static_cast<Item*>(std::calloc(1, kItemBytes));
    std::mt19937_64 random(1);
    if (shape == "table" || shape == "tree" || shape == "tangle")
        std::ranges::shuffle(items, random);
    for (std::size_t index = 1; index < items.size(); ++index) {
        if (shape == "tree")
            (index % 2 == 1 ? items[(index - 1) / 2]->left : items[(index - 1) / 2]->right) =
                items[index];
        else if (shape != "table")
            items[index - 1]->left = items[index];
        if (shape == "tangle") items[index]->right = items[random() % items.size()];
    }
    if (shape == "table")
        table = new std::vector(std::move(items));
    else if (shape != "lost")
        root = items[0];
    if (argc < 4) return 0;
    std::printf("pid=%d\n", getpid());
    std::fflush(stdout);
    std::getchar();
}
