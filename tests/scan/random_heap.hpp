// A random graph of blocks, which a program builds for real and a test judges naively.
#pragma once

#include <array>
#include <random>
#include <vector>

namespace tidemark::testing {

struct RandomHeap {
    static constexpr std::size_t kVariables = 4;

    struct Pointer {
        std::size_t word;  // of its block
        std::size_t target;
        std::size_t offset;  // in bytes
    };
    struct Block {
        std::size_t bytes;
        std::vector<Pointer> pointers;
    };

    std::vector<Block> blocks;
    std::array<std::vector<Pointer>, kVariables> variables;

    explicit RandomHeap(unsigned seed) {
        std::mt19937 random(seed);
        blocks.resize(20 + random() % 300);
        for (Block& block : blocks)
            block.bytes = 24 + random() % (random() % 16 == 0 ? 200'000 : 300);
        const auto pointerFrom = [&](std::size_t near, std::size_t word) {
            const std::size_t target =
                (random() % 4 == 0 ? random() : near + random() % 8) % blocks.size();
            return Pointer{word, target, random() % 4 == 0 ? random() % blocks[target].bytes : 0};
        };
        const std::size_t percentFilled = 20 + random() % 45;
        for (std::size_t index = 0; index < blocks.size(); ++index) {
            const std::size_t lastWord = blocks[index].bytes / 8 - 1;
            for (const std::size_t word : {std::size_t{0}, lastWord / 2, lastWord})
                if (random() % 100 < percentFilled)
                    blocks[index].pointers.push_back(pointerFrom(index, word));
        }
        for (std::vector<Pointer>& variable : variables)
            for (std::size_t word = random() % 3; word < 3; ++word)
                variable.push_back(pointerFrom(random(), word));
    }
};

}  // namespace tidemark::testing
