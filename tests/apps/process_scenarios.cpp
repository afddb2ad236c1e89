// What programs do that a library inside them can trip over.
#include <fcntl.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "scenario.hpp"

namespace {

void churn(std::uint64_t pairs) {
    for (std::uint64_t pair = 0; pair < pairs; ++pair) {
        TIDEMARK_ALLOC(kHeap + 0x100000, 1 + pair * 2654435761U % 100000);
        TIDEMARK_FREE(kHeap + 0x100000);
    }
}

SCENARIO(churns) {
    churn(number);
    pauseForTest();
    TIDEMARK_ALLOC_LABELED("default", kHeap, 10, "last");
}

SCENARIO(forks) {
    TIDEMARK_ALLOC_LABELED("default", kHeap, 100, "parent");
    TIDEMARK_ZONE("open across the fork");
    const pid_t child = fork();
    if (child == 0) {
        TIDEMARK_FREE(kHeap);
        TIDEMARK_ALLOC_LABELED("default", kHeap + 16, 7, "child");
        return churn(number);
    }
    const pid_t silentChild = fork();
    if (silentChild == 0) std::exit(0);
    int status = 0;
    waitpid(silentChild, nullptr, 0);
    waitpid(child, &status, 0);
    tell("child", child);
    tell("child_status", status);
    TIDEMARK_ALLOC_LABELED("default", kHeap + 32, 20, "parent");
}

SCENARIO(execs) { execl("/proc/self/exe", "tidemark-scenario", "everyMacro", nullptr); }

SCENARIO(closesItsOutput) {
    tell("closing", 1);
    close(STDOUT_FILENO);
    std::getchar();
}

SCENARIO(putsItsOwnFileOnStandardError) { dup2(STDOUT_FILENO, STDERR_FILENO); }

SCENARIO(reusesEveryDescriptor) {
    TIDEMARK_ALLOC(kHeap, 100);
    closefrom(3);
    const int own = fileno(std::tmpfile());
    for (int descriptor = own + 1; descriptor < 500; ++descriptor) dup2(own, descriptor);
    churn(200000);
    tell("first_descriptor", own);
    tell("own_file_bytes", lseek(own, 0, SEEK_END));
}

SCENARIO(freesAtTheVeryEnd) {
    struct FreesWhenDestroyed {
        std::uint64_t address;
        explicit FreesWhenDestroyed(std::uint64_t block) : address(block) {
            TIDEMARK_ALLOC(address, 10);
        }
        ~FreesWhenDestroyed() { TIDEMARK_FREE(address); }
    };
    static const FreesWhenDestroyed staticBlock(kHeap);
    static pthread_key_t key;
    // Runs in three rounds of the thread's destructors: the last is after Tidemark's.
    pthread_key_create(&key, [](void* value) {
        const auto round = reinterpret_cast<std::uint64_t>(value);
        TIDEMARK_FREE(kHeap + round * 16);
        if (round < 3) pthread_setspecific(key, reinterpret_cast<void*>(round + 1));
    });
    std::thread([] {
        thread_local const FreesWhenDestroyed threadBlock(kHeap + 0x100);
        for (std::uint64_t round = 1; round <= 3; ++round) TIDEMARK_ALLOC(kHeap + round * 16, 10);
        pthread_setspecific(key, reinterpret_cast<void*>(1));
    }).join();
}

SCENARIO(exitsWhileThreadsRecord) {
    static std::atomic<bool> recording = false;
    std::thread([] {
        for (;; recording = true) churn(1000);
    }).detach();
    while (!recording) std::this_thread::yield();
    std::exit(3);
}

SCENARIO(mainThreadExitsFirst) {
    std::thread([mainThread = pthread_self()] {
        pthread_join(mainThread, nullptr);
        TIDEMARK_ALLOC(kHeap, 42);
        std::printf("left in the buffer");
    }).detach();
    pthread_exit(nullptr);
}

SCENARIO(recordsInSignalHandlers) {
    static std::atomic<std::uint64_t> marks = 0;
    std::signal(SIGALRM, [](int) {
        ++marks;
        TIDEMARK_MARK("signal");
    });
    itimerval timer{{0, 100}, {0, 100}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    std::uint64_t pairs = 0;
    for (; marks < 200; ++pairs) churn(1);
    std::signal(SIGALRM, SIG_IGN);
    tell("pairs", pairs);
    tell("marks", marks);
}

// A program that blocks a signal to wait for it must not lose it to one of Tidemark's threads.
SCENARIO(waitsForItsOwnSignal) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    kill(getpid(), SIGUSR1);
    churn(100000);
    tell("signal", sigwaitinfo(&signals, nullptr));
}

SCENARIO(keepsErrno) {
    std::thread([] {
        errno = ENOMEM;
        churn(1000000);
        tell("errno", errno);
    }).join();
}

}  // namespace
