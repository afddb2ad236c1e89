// Opens a plug-in that was built from uses_allocator.cpp, and calls it.
//   plug_in_host plain|deep|again PLUG-IN WAY
#include <dlfcn.h>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

std::atomic<bool> isDone = false;

void allocateMeanwhile() {
    while (!isDone) {
        std::free(std::realloc(std::calloc(1, 40), 400));
        std::this_thread::yield();
    }
}

void* use(const char* path, int flags, const char* way) {
    void* const plugIn = dlopen(path, RTLD_NOW | flags);
    if (plugIn == nullptr) std::abort();
    reinterpret_cast<void (*)(const char*)>(dlsym(plugIn, "useAllocator"))(way);
    return plugIn;
}

}  // namespace

int main(int /*argc*/, char** argv) {
    const std::string_view manner = argv[1];
    if (manner == "plain") use(argv[2], 0, argv[3]);
    if (manner == "again") {
        for (int round = 0; round < 40; ++round) dlclose(use(argv[2], 0, argv[3]));
        std::printf("closed=%d\n", dlopen(argv[2], RTLD_NOW | RTLD_NOLOAD) == nullptr ? 1 : 0);
    }
    if (manner == "deep") {
        std::array<std::thread, 3> threads;
        for (std::thread& thread : threads) thread = std::thread(allocateMeanwhile);
        use(argv[2], RTLD_DEEPBIND, argv[3]);
        isDone = true;
        for (std::thread& thread : threads) thread.join();
    }
}
