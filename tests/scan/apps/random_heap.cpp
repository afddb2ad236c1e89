// Builds the RandomHeap of a seed, in memory that is full of stale pointers.
//   tidemark-scan-random-heap SEED main|thread|child
#include "../random_heap.hpp"

#include <sys/wait.h>
#include <unistd.h>
#include <cstdlib>
#include <string_view>
#include <thread>

using tidemark::testing::RandomHeap;

// NOLINTBEGIN(modernize-avoid-c-arrays)
char* variable0[3];
char* variable1[3];
char* variable2[3];
char* variable3[3];
// NOLINTEND(modernize-avoid-c-arrays)

namespace {

// The real blocks will mostly get the same addresses again, and with them these pointers.
void leaveStalePointers(const RandomHeap& heap) {
    std::vector<void**> blocks;
    blocks.reserve(heap.blocks.size());
    for (const auto& block : heap.blocks)
        blocks.push_back(static_cast<void**>(std::malloc(block.bytes)));
    for (std::size_t index = 0; index < blocks.size(); ++index)
        for (std::size_t word = 0; word < heap.blocks[index].bytes / 8; ++word)
            blocks[index][word] = blocks[(index + word) % blocks.size()];
    for (void** const block : blocks) std::free(block);
}

[[gnu::noinline]] void build(unsigned seed) {
    const RandomHeap heap(seed);
    std::vector<char*> blocks;
    blocks.reserve(heap.blocks.size());
    leaveStalePointers(heap);
    for (const auto& block : heap.blocks)
        blocks.push_back(static_cast<char*>(std::malloc(block.bytes)));
    const auto write = [&](void* holder, const std::vector<RandomHeap::Pointer>& pointers) {
        for (const auto& [word, target, offset] : pointers)
            static_cast<char**>(holder)[word] = blocks[target] + offset;
    };
    for (std::size_t index = 0; index < blocks.size(); ++index)
        write(blocks[index], heap.blocks[index].pointers);
    const std::array<char**, RandomHeap::kVariables> variables{variable0, variable1, variable2,
                                                               variable3};
    for (std::size_t index = 0; index < variables.size(); ++index)
        write(variables[index], heap.variables[index]);
}

}  // namespace

int main(int /*argc*/, char** argv) {
    const unsigned seed = std::strtoul(argv[1], nullptr, 10);
    const std::string_view where = argv[2];
    if (where == "thread")
        std::thread(build, seed).join();
    else if (where == "main" || fork() == 0)
        build(seed);
    else
        wait(nullptr);
}
