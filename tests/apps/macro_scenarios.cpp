// Each macro, used rightly and wrongly.
#include <pthread.h>
#include <string>
#include <thread>

#include "scenario.hpp"

namespace {

SCENARIO(everyMacro) {
    TIDEMARK_THREAD_NAME("chosen name");
    TIDEMARK_ALLOC(kHeap, 100);
    TIDEMARK_ALLOC_IN("default", kHeap + 0x1000, 200);
    TIDEMARK_FREE_IN("default", kHeap);
    TIDEMARK_POOL("vram", TIDEMARK_POOL_DEVICE, 2, nullptr);
    {
        TIDEMARK_ZONE("outer");
        TIDEMARK_OWNER("level");
        TIDEMARK_ALLOC_IN("vram", 0, 200);
        {
            TIDEMARK_ZONE("inner");
            TIDEMARK_OWNER(std::string("textures"));
            TIDEMARK_ALLOC_LABELED("vram", 256, 800, "sky " + std::to_string(1));
        }
        TIDEMARK_FREE_IN("vram", 0);
        TIDEMARK_ALLOC_LABELED("vram", 2048, 500, std::string_view("groundwork", 6));
        TIDEMARK_ACCESS("vram", 300);
        TIDEMARK_FREE_IN("vram", 2048);
    }
    TIDEMARK_COUNTER("loss", 0.25);
    const std::int64_t now = TIDEMARK_NOW();
    TIDEMARK_MARK("launch");
    TIDEMARK_KERNEL(2, 7, "matmul", now, now + 1234);
    TIDEMARK_COPY(2, 8, "upload", now - 500, now, 4096);
    TIDEMARK_STEP();
    TIDEMARK_STEP();
    std::thread([] {
        TIDEMARK_ZONE_BEGIN("never ended");
        pthread_setname_np(pthread_self(), "system name");
    }).join();
}

SCENARIO(namesInOneBuffer) {
    std::string name = "a";
    for (; name[0] <= 'c'; ++name[0]) TIDEMARK_ALLOC_LABELED(name.c_str(), 8, 10, name.c_str());
    std::string accents;
    while (accents.size() < 10000) accents += "\u00e9";
    TIDEMARK_MARK(accents);
}

SCENARIO(mistakes) {
    TIDEMARK_ALLOC(nullptr, 64);
    TIDEMARK_FREE(nullptr);
    TIDEMARK_ALLOC_IN("default", nullptr, 64);
    TIDEMARK_ALLOC_LABELED("offsets", nullptr, 32, "at zero");
    TIDEMARK_ALLOC_LABELED("default", kHeap, 0, "empty");
    TIDEMARK_ALLOC(kHeap + 16, 10);
    TIDEMARK_FREE(kHeap + 16);
    TIDEMARK_FREE(kHeap + 16);  // the double free
    for (int again = 0; again < 3; ++again) TIDEMARK_FREE(kHeap + 999);
    TIDEMARK_ALLOC_LABELED("default", kHeap + 32, 1000, "lost");  // the earlier block
    TIDEMARK_ALLOC_LABELED("default", kHeap + 32, 7, "doubled");  // the doubled address
    TIDEMARK_ALLOC_LABELED("default", kHeap + 64, SIZE_MAX, "huge");
    TIDEMARK_ZONE_END();
    TIDEMARK_KERNEL(0, 0, "wall clock", INT64_MAX / 5, INT64_MAX / 5 + 1);
    TIDEMARK_KERNEL(0, 0, "backwards", 2, 1);
    TIDEMARK_POOL("offsets", TIDEMARK_POOL_DEVICE, 0, nullptr);
    TIDEMARK_POOL("egg", TIDEMARK_POOL_HOST, 0, "hen");
    TIDEMARK_POOL("hen", TIDEMARK_POOL_HOST, 0, "egg");
    TIDEMARK_ALLOC_LABELED("default", kHeap + 128, 5, "after");
}

SCENARIO(arenas) {
    TIDEMARK_POOL("driver", TIDEMARK_POOL_DEVICE, 1, nullptr);
    TIDEMARK_ALLOC_LABELED("driver", kHeap, 4096, "kept arena");
    TIDEMARK_ALLOC_LABELED("arena", kHeap, 1000, "inside");
    TIDEMARK_ALLOC_LABELED("slices", kHeap + 8, 100, "inside twice");
    TIDEMARK_ALLOC_LABELED("driver", kHeap + 0x10000, 2048, "dropped arena");
    for (int block = 0; block < 2; ++block)
        TIDEMARK_ALLOC_LABELED("arena", kHeap + 0x10000 + block * 512, 512, "dropped");
    TIDEMARK_FREE_IN("driver", kHeap + 0x10000);
    TIDEMARK_FREE_IN("arena", kHeap + 0x10000);
    TIDEMARK_ALLOC_LABELED("arena", kHeap + 0x50000, 30, "outside");
}

SCENARIO(offsetPools) {
    TIDEMARK_ALLOC_LABELED("vertices", 0, 4096, "unrelated");
    TIDEMARK_ALLOC_LABELED("indices", 0, 256, "unrelated");
    TIDEMARK_POOL("buffers", TIDEMARK_POOL_HOST, 0, "heaps");
    TIDEMARK_ALLOC_LABELED("heaps", kHeap, 1 << 20, "heap");
    TIDEMARK_ALLOC_LABELED("buffers", 0, 1000, "carved");
    TIDEMARK_ALLOC_LABELED("buffers", 1 << 19, 2000, "carved");
    TIDEMARK_ALLOC_LABELED("heaps", kHeap + (1 << 20), 1 << 20, "heap");
    TIDEMARK_FREE_IN("heaps", kHeap);
}

}  // namespace
