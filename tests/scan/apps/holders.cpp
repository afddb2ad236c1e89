// Holds memory, or loses it, in the way that its argument names.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

struct Shop {
    std::vector<char> catalogue;
    std::list<std::vector<char>> orders;

    void takeOrders() {
        for (int order = 0; order < 1000; ++order) orders.emplace_back(976);
    }
};

struct Friend {
    std::shared_ptr<Friend> other;
};

struct Link {
    Link* next;
    Link* previous;
};

struct [[gnu::packed]] Packed {
    char kind;
    void* contents;
};

Shop* shop;
Shop destroyedShop;
Link* head;
Link* tail;
thread_local void* volatile perThread;
void* kept;
volatile Packed packed;
volatile std::uintptr_t tagged;
char* stackEnd;
Shop* noShops;

namespace {

void* volatile passing;

void* mapPages(std::size_t bytes, int protection = PROT_READ | PROT_WRITE, void* place = nullptr) {
    return mmap(place, bytes, protection,
                MAP_PRIVATE | MAP_ANONYMOUS | (place != nullptr ? MAP_FIXED : 0), -1, 0);
}

void holdInVariables() {
    shop = new Shop{std::vector<char>(50'000)};
    shop->takeOrders();
    destroyedShop.takeOrders();
    perThread = std::malloc(7000);
    for (int count = 0; count < 100; ++count) {
        tail = new Link{nullptr, tail};
        (head == nullptr ? head : tail->previous->next) = tail;
    }
}

void loseACycle() {
    const auto one = std::make_shared<Friend>();
    one->other = std::make_shared<Friend>(Friend{one});
}

void keepInUnusualPlaces() {
    packed.contents = std::malloc(101);
    tagged = reinterpret_cast<std::uintptr_t>(std::malloc(102)) | std::uintptr_t{0xFFFC} << 48 | 1;
    *static_cast<void**>(sbrk(4096)) = std::malloc(103);

    std::array<int, 2> ends{};
    epoll_event event{EPOLLIN, {std::malloc(104)}};
    if (pipe(ends.data()) == 0) epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event);

    auto* const table = static_cast<void**>(kept = mapPages(4096));
    table[0] = std::malloc(105);
    table[1] = std::malloc(0);
    auto* const roomy = static_cast<void**>(table[2] = std::malloc(9));
    roomy[malloc_usable_size(roomy) / 8 - 1] = std::malloc(106);
    mprotect(table, 4096, PROT_NONE);

    // A runtime finds the parts of its heap by arithmetic.
    auto* const reserved = static_cast<char*>(mapPages(1 << 20, PROT_NONE));
    *static_cast<void**>(mapPages(8192, PROT_READ | PROT_WRITE, reserved + 65536)) =
        std::malloc(107);
}

void keepOnlyEnds() {
    stackEnd = static_cast<char*>(std::malloc(1840));
    stackEnd += 1840;
    noShops = new Shop[static_cast<std::size_t>(getpid() < 0)];
    kept = std::malloc(8);
}

// Its frees reach the allocator past the preloaded functions.
void freeInAClosedPlugIn() {
    void* const plugIn = dlopen(TIDEMARK_SCAN_PLUG_IN, RTLD_NOW | RTLD_DEEPBIND);
    std::array<void*, 20> blocks{};
    for (void*& block : blocks) block = std::malloc(110);
    for (void* const block : blocks)
        reinterpret_cast<void (*)(void*)>(dlsym(plugIn, "release"))(block);
    dlclose(plugIn);
}

void holdAndLoseMoreAndMore() {
    for (int round = 0; round < 300; ++round) {
        destroyedShop.orders.emplace_back(50'000);
        passing = std::malloc(30'000);
        passing = nullptr;
        usleep(1000);
    }
}

void freeMuchAndGoOn() {
    Shop().takeOrders();
    destroyedShop.catalogue.resize(100'000);
    _exit(0);
}

void loseInAChild() {
    if (fork() != 0) return void(wait(nullptr));
    loseACycle();
}

void loseAMapping() {
    passing = std::memset(mapPages(40960), 1, 40960);
    passing = nullptr;
    // Grown in place, it is still one mapping.
    auto* const grown = static_cast<char*>(kept = mapPages(16384));
    munmap(grown + 8192, 8192);
    mremap(grown, 8192, 16384, 0);
}

// glibc's pointer to the free chunk after it leads into the last 8 bytes of the lost block.
void loseBeforeAFreeChunk() {
    passing = std::malloc(5000);
    void* const freed = std::malloc(5000);
    kept = std::malloc(5000);
    std::free(freed);
    passing = nullptr;
}

void loseInAnEndedThread() {
    std::thread([] {
        void* volatile onStack = std::malloc(3000);
        perThread = std::malloc(400);
        static_cast<void>(onStack);
    }).join();
}

[[gnu::noinline]] void switchFromBelow(ucontext_t& coroutine) {
    void* volatile inUse = std::malloc(108);
    ucontext_t here;
    swapcontext(&here, &coroutine);
    std::free(inUse);
}

void exitFromANestedStack() {
    std::array<char, 262144> stack;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = {stack.data(), 0, stack.size()};
    makecontext(
        &coroutine, [] { std::exit(0); }, 0);
    switchFromBelow(coroutine);
}

void growParentsBlockInAChild() {
    shop = new Shop;
    if (fork() != 0) return void(wait(nullptr));
    shop->takeOrders();
}

void (*volatile unhookedFree)(void*);

void freeThrough(void* function) {
    unhookedFree = reinterpret_cast<void (*)(void*)>(function);
    std::array<void*, 20> blocks{};
    for (void*& block : blocks) block = std::malloc(109);
    for (void* const block : blocks) unhookedFree(block);
}

void freePastTheHooks() { freeThrough(dlsym(RTLD_DEFAULT, "__libc_free")); }
void freeByNameInLibc() { freeThrough(dlsym(dlopen("libc.so.6", RTLD_NOW), "free")); }

void keepUnsampled() {
    auto* const small = static_cast<void**>(kept = std::malloc(8));
    *small = std::malloc(8 << 20);
}

using Way = std::pair<std::string_view, void (*)()>;
constexpr std::array kWays{
    Way{"variables", holdInVariables},      Way{"cycle", loseACycle},
    Way{"unusual", keepInUnusualPlaces},    Way{"ends", keepOnlyEnds},
    Way{"plug-in", freeInAClosedPlugIn},    Way{"growth", holdAndLoseMoreAndMore},
    Way{"phases", freeMuchAndGoOn},         Way{"leaky child", loseInAChild},
    Way{"mapping", loseAMapping},           Way{"chunk", loseBeforeAFreeChunk},
    Way{"thread", loseInAnEndedThread},     Way{"coroutine", exitFromANestedStack},
    Way{"child", growParentsBlockInAChild}, Way{"unhooked", freePastTheHooks},
    Way{"unsampled", keepUnsampled},        Way{"by name", freeByNameInLibc}};

}  // namespace

int main(int /*argc*/, char** argv) {
    Shop localShop;
    if (std::strncmp(argv[1], "local", 5) == 0) localShop.takeOrders();
    if (std::strcmp(argv[1], "local, waiting") == 0) {
        std::printf("pid=%d\n", getpid());
        std::fflush(stdout);
        std::getchar();
    }
    for (const auto& [name, act] : kWays)
        if (name == argv[1]) act();
}
