// Fills mappings, works in them, and prints the CPU time that it has used.
//   tidemark-bench-mappings COUNT KIB_EACH
#include <sys/mman.h>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <vector>

namespace {

constexpr std::size_t kPageBytes = 4096;
constexpr double kWorkSeconds = 4;

double cpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// Neighbours differ in protection, so the kernel keeps them apart.
char* mapAndFill(std::size_t bytes, bool isOdd) {
    void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE | (isOdd ? PROT_EXEC : 0),
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) std::abort();
    // The last page stays untouched, so that each mapping may still gain one.
    for (std::size_t offset = 0; offset + kPageBytes < bytes; offset += kPageBytes)
        static_cast<volatile char*>(start)[offset] = 1;
    return static_cast<char*>(start);
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    std::vector<char*> mappings(std::strtoul(argv[1], nullptr, 10));
    const std::size_t bytes = std::strtoul(argv[2], nullptr, 10) << 10;
    for (std::size_t index = 0; index < mappings.size(); ++index)
        mappings[index] = mapAndFill(bytes, index % 2 != 0);

    // Pages come and go all the time, so the kernel's counters never tell that nothing has changed.
    std::mt19937_64 random(1);
    for (const double end = cpuSeconds() + kWorkSeconds; cpuSeconds() < end;) {
        for (int write = 0; write < 20'000; ++write)
            mappings[random() % mappings.size()][random() % (bytes - kPageBytes)] = 2;
        madvise(mappings[random() % mappings.size()], kPageBytes, MADV_DONTNEED);
    }
    for (char* const start : mappings) munmap(start, bytes);
    std::printf("cpu=%f\n", cpuSeconds());
    return 0;
}
