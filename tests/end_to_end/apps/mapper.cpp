// tidemark-mapper CASE [WORD]: programs that use mappings, for `tidemark run`. Each prints lines of
// a name and a number of bytes, and fails with a message where a check of its own does.
#include <tidemark/query.hpp>
#include <tidemark/tidemark.hpp>

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "client/system/raw_call.hpp"

namespace {

using tidemark::client::rawCall;

constexpr std::size_t kPage = 4096;
constexpr std::size_t kMiB = 1 << 20;
constexpr int kUsable = PROT_READ | PROT_WRITE;
constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;

char* volatile kept;

void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "failed: %s\n", what);
    std::_Exit(1);
}

void tell(const char* name, std::size_t bytes) {
    std::printf("%s %zu\n", name, bytes);
    std::fflush(stdout);
}

char* map(std::size_t bytes, int flags = kPrivate, int file = -1, off_t offset = 0) {
    void* const start = mmap(nullptr, bytes, kUsable, flags, file, offset);
    require(start != MAP_FAILED, "mmap");
    return static_cast<char*>(start);
}

char* touch(char* start, std::size_t bytes, std::size_t step = kPage) {
    for (std::size_t offset = 0; offset < bytes; offset += step)
        static_cast<volatile char*>(start)[offset] = 1;
    return start;
}

std::size_t liveIn(const char* pool) {
    return tidemark::totals(pool).value_or(tidemark_totals{}).live_bytes;
}

std::size_t statusBytes(const std::string& field) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);)
        if (line.starts_with(field)) return std::stoul(line.substr(field.size() + 1)) << 10;
    return 0;
}

int sharedFile(const char* name, std::size_t bytes) {
    const int file = memfd_create(name, 0);
    require(ftruncate(file, static_cast<off_t>(bytes)) == 0, "ftruncate");
    return file;
}

void forbidMincore() {
    std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mincore, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{steps.size(), steps.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0, "seccomp");
}

// Touches a part of a larger mapping, and at once ends that in the given way.
void briefly(const std::string& ending, std::size_t used) {
    const std::size_t bytes = used + 2 * kMiB;
    char* const start = kept = map(bytes);
    touch(start + kMiB, used);
    if (ending == "munmap") munmap(start, bytes);
    if (ending == "madvise") madvise(start, bytes, MADV_DONTNEED);
    if (ending == "syscall") syscall(SYS_madvise, start, bytes, MADV_DONTNEED);
    if (ending == "lazily") madvise(start, bytes, MADV_FREE);
    if (ending == "fixed")
        require(mmap(start, bytes, kUsable, kPrivate | MAP_FIXED, -1, 0) == start, "mmap");
    if (ending == "mremap") mremap(start, bytes, kPage, 0);
    if (ending == "_exit") _exit(0);
    if (ending == "exec") execl("/bin/true", "true", nullptr);
}

// The peak is made of a mapping that stays and of one that goes.
void peakOfTwo() {
    const std::size_t before = statusBytes("VmRSS");
    char* const goes = touch(map(64 * kMiB), 12 * kMiB);
    kept = touch(map(64 * kMiB), 6 * kMiB);
    munmap(goes, 64 * kMiB);
    tell("kernel", statusBytes("VmHWM") - before);
}

// The whole program is over before a routine look.
void quickPeak(const std::string& ending) {
    std::array<char*, 4> starts{};
    for (char*& start : starts) start = touch(map(16 * kPage), 16 * kPage);
    if (ending == "free") std::free(kept = static_cast<char*>(std::malloc(4 * kMiB)));
    for (char* const start : starts) munmap(start, 16 * kPage);
}

void sparsely() {
    kept =
        touch(map(std::size_t{8} << 30, kPrivate | MAP_NORESERVE) + 5000 * kMiB, 300 * kMiB, kMiB);
    // Pages that are only read take no memory.
    for (std::size_t offset = 0; offset < 4 * kMiB; offset += kPage)
        require(static_cast<volatile char*>(kept)[400 * kMiB + offset] == 0, "zeros");
}

void freeLazily() {
    char* const start = kept = touch(map(6 * kMiB), 6 * kMiB);
    madvise(start, 6 * kMiB, MADV_FREE);
    tell("freed", liveIn("mmap"));
    touch(start + 3 * kMiB, 2 * kMiB);
    tell("reused", liveIn("mmap"));
    madvise(start + 3 * kMiB, 2 * kMiB, MADV_DONTNEED);
    tell("dropped", liveIn("mmap"));
}

// The child has all pages too, for as long as the parent lives.
void shareWithChild() {
    std::array<int, 2> ends{};
    require(pipe(ends.data()) == 0, "pipe");
    kept = touch(map(2 * kMiB), kMiB);
    if (fork() == 0) {
        close(ends[1]);
        _exit(static_cast<int>(read(ends[0], ends.data(), 1)));
    }
    tell("live", liveIn("mmap"));
    close(ends[1]);
    wait(nullptr);
}

void shareInEachWay() {
    static std::array<char* volatile, 4> starts;
    const std::string name = "/tidemark-test-" + std::to_string(getpid());
    const int named = shm_open(name.c_str(), O_CREAT | O_EXCL | O_RDWR, 0600);
    require(shm_unlink(name.c_str()) == 0 && ftruncate(named, 8 * kMiB) == 0, "shm_open");
    const int segment = shmget(IPC_PRIVATE, 8 * kMiB, 0600);
    starts[0] = static_cast<char*>(shmat(segment, nullptr, 0));
    require(shmctl(segment, IPC_RMID, nullptr) == 0, "shmget");
    starts[1] = map(8 * kMiB, MAP_SHARED, named);
    starts[2] = map(8 * kMiB, MAP_SHARED, sharedFile("a \"table\"", 8 * kMiB));
    starts[3] = map(8 * kMiB, MAP_SHARED | MAP_ANONYMOUS);
    for (std::size_t index = 0; index < starts.size(); ++index)
        touch(starts[index], (index + 1) * kMiB);
    shmdt(starts[0]);
}

void mapTwice() {
    const int file = sharedFile("ring", 4 * kMiB);
    char* const first = touch(map(3 * kMiB, MAP_SHARED, file), 3 * kMiB);
    char* const second = kept = touch(map(3 * kMiB, MAP_SHARED, file, kMiB), 3 * kMiB);
    tell("both", liveIn("shared"));
    madvise(second, kMiB, MADV_REMOVE);
    tell("removed", liveIn("shared"));
    munmap(first, 3 * kMiB);
    tell("second", liveIn("shared"));
}

void inZone() {
    TIDEMARK_ZONE("load");
    TIDEMARK_OWNER("cache");
    munmap(touch(map(2 * kMiB), kMiB), 2 * kMiB);
}

// A small mapping may begin where a library ends, and the loader has a pointer to that.
[[gnu::noinline]] void lose(int count, std::size_t used) {
    for (; count > 0; --count) kept = touch(map(4 * kMiB), used);
    kept = nullptr;
}

// Random calls on a few mappings, beside a model that has a flag for each page.
class RandomUser {
public:
    explicit RandomUser(unsigned seed) : random_(seed) {}

    void run() {
        for (int step = 1; step <= 600; ++step) {
            act();
            if (step % 10 == 0) compare();
        }
    }

private:
    struct Page {
        bool isAccessible = true;
        bool isResident = false;
    };

    std::size_t upTo(std::size_t most) { return 1 + random_() % most; }

    template <class Change>
    void forEachPage(char* start, std::size_t bytes, Change change) {
        for (char* page = start; page < start + bytes; page += kPage) change(page, pages_[page]);
    }

    void forget(char* start, std::size_t bytes) {
        pages_.erase(pages_.lower_bound(start), pages_.lower_bound(start + bytes));
    }

    void act() {
        if (pages_.size() < 1500) {
            const std::size_t bytes = upTo(700) * kPage;
            return forEachPage(map(bytes), bytes, [](char*, Page&) {});
        }
        char* const start =
            std::next(pages_.begin(), std::ssize(pages_) - upTo(pages_.size()))->first;
        std::size_t bytes = 0;
        for (const std::size_t most = upTo(200) * kPage;
             bytes < most && pages_.contains(start + bytes);)
            bytes += kPage;
        const auto drop = [](char*, Page& page) { page.isResident = false; };
        switch (upTo(12)) {
            case 1: munmap(start, bytes); return forget(start, bytes);
            case 2: madvise(start, bytes, MADV_DONTNEED); return forEachPage(start, bytes, drop);
            case 3:
                rawCall(SYS_madvise, start, bytes, MADV_DONTNEED);
                return forEachPage(start, bytes, drop);
            case 4:
                require(mmap(start, bytes, kUsable, kPrivate | MAP_FIXED, -1, 0) == start, "mmap");
                return forEachPage(start, bytes, [](char*, Page& page) { page = {}; });
            case 5: return protect(start, bytes, false);
            case 6: return protect(start, bytes, true);
            case 7: return remap(start, bytes, upTo(300) * kPage);
            default:
                return forEachPage(start, bytes, [&, step = upTo(3)](char* address, Page& page) {
                    if (page.isAccessible && upTo(step) == 1)
                        page.isResident = touch(address, kPage) != nullptr;
                });
        }
    }

    void protect(char* start, std::size_t bytes, bool isAccessible) {
        mprotect(start, bytes, isAccessible ? kUsable : PROT_NONE);
        forEachPage(start, bytes, [&](char*, Page& page) { page.isAccessible = isAccessible; });
    }

    // It fails for a range that the kernel has in several areas.
    void remap(char* start, std::size_t bytes, std::size_t newBytes) {
        auto* const moved = static_cast<char*>(mremap(start, bytes, newBytes, MREMAP_MAYMOVE));
        if (moved == MAP_FAILED) return;
        std::vector<Page> old;
        forEachPage(start, bytes, [&](char*, Page& page) { old.push_back(page); });
        old.resize(newBytes / kPage, {old.back().isAccessible});
        forget(start, bytes);
        forEachPage(moved, newBytes, [&](const char* address, Page& page) {
            page = old[(address - moved) / kPage];
        });
    }

    void compare() {
        std::size_t resident = 0;
        for (const auto& [address, page] : pages_) {
            unsigned char state = 0;
            require(mincore(address, kPage, &state) == 0 && (state != 0) == page.isResident,
                    "the model agrees with the kernel");
            resident += page.isResident ? kPage : 0;
        }
        // Some kernels leave a small loss out of the count of resident pages, but never a fault.
        munmap(touch(map(kPage), kPage), kPage);
        const std::size_t live = liveIn("mmap");
        if (live != resident) std::fprintf(stderr, "%zu and not %zu\n", live, resident);
        require(live == resident, "Tidemark agrees with the model");
    }

    std::mt19937 random_;
    std::map<char*, Page> pages_;
};

}  // namespace

int main(int count, char** words) {
    require(count >= 2, "a case is named");
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    const std::string name = words[1];
    const std::string word = count > 2 ? words[2] : "";
    if (name == "confined") {
        forbidMincore();
        if (count > 2) execv(words[2], words + 2);
        briefly("munmap", kMiB);
    }
    if (name == "small") briefly(word, kMiB);
    if (name == "large") briefly(word, 9 * kMiB);
    if (name == "two") peakOfTwo();
    if (name == "quick") quickPeak(word);
    if (name == "sparse") sparsely();
    if (name == "lazy") freeLazily();
    if (name == "fork") shareWithChild();
    if (name == "shared") shareInEachWay();
    if (name == "twice") mapTwice();
    if (name == "zone") inZone();
    if (name == "lose") lose(std::stoi(word), 3 * kPage);
    if (name == "loseUntouched") lose(std::stoi(word), 0);
    if (name == "random") RandomUser(std::stoul(word)).run();
    if (name == "ownPool")
        TIDEMARK_ALLOC_IN("shared", kept = map(kMiB, MAP_SHARED | MAP_ANONYMOUS), 100);
    for (int step = 0; name == "mapEachStep" && step < 30; ++step) {
        lose(1, kPage);
        TIDEMARK_STEP();
    }
    if (name == "steps") {
        char* const start = kept = map(64 * kMiB);
        for (std::size_t step = 0; step < 30; ++step) {
            touch(start + step * kMiB / 4, kMiB / 4);
            if (word == "release") madvise(start + step * kMiB / 4, kMiB / 4, MADV_DONTNEED);
            liveIn("mmap");
            TIDEMARK_STEP();
        }
    }
    return 0;
}
