// Loses one block of 1,111 bytes and holds one of 2,222, and then goes on as its argument says.
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

void* volatile held;

namespace {

void* volatile passing;

void sayReady() {
    std::printf("ready pid=%d\n", getpid());
    std::fflush(stdout);
}

void awaitSignal() {
    sayReady();
    for (;;) pause();
}

void filterCalls(const std::vector<long>& listed, unsigned ifListed, unsigned otherwise) {
    std::vector<sock_filter> rules{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    for (const long call : listed) {
        rules.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1));
        rules.push_back(BPF_STMT(BPF_RET | BPF_K, ifListed));
    }
    rules.push_back(BPF_STMT(BPF_RET | BPF_K, otherwise));
    const sock_fprog program{static_cast<unsigned short>(rules.size()), rules.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0) std::abort();
}

// Each thread's blocks are always in flight: on its stack, in its registers, or inside realloc.
void churnForever() {
    for (std::size_t round = 0;; ++round) {
        auto** list = static_cast<void**>(std::malloc(64));
        list[0] = std::malloc(100);
        list = static_cast<void**>(std::realloc(list, 2000 + round % 7 * 100'000));
        std::free(list[0]);
        std::free(list);
    }
}

void sayDisposition() {
    struct sigaction action {};
    sigaction(SIGTERM, nullptr, &action);
    std::printf("default=%d ", action.sa_handler == SIG_DFL &&
                                   std::signal(SIGINT, SIG_IGN) == SIG_DFL &&
                                   std::signal(SIGINT, SIG_DFL) == SIG_IGN);
}

// A stop would end epoll_wait with EINTR.
void waitForInput() {
    const int set = epoll_create1(0);
    epoll_event event{EPOLLIN};
    epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    sayReady();
    std::printf("events=%d\n", epoll_wait(set, &event, 1, -1));
}

void handleOnceAndRaise() {
    struct sigaction action {};
    action.sa_handler = [](int signal) { std::raise(signal); };
    action.sa_flags = SA_RESETHAND;
    sigaction(SIGTERM, &action, nullptr);
    awaitSignal();
}

void leaveToAThread() {
    std::thread([] {
        usleep(20'000);
        std::exit(3);
    }).detach();
    pthread_exit(nullptr);
}

void runChildOfVfork() {
    if (vfork() == 0) _exit(0);  // NOLINT(bugprone-unsafe-functions)
    wait(nullptr);
    std::raise(SIGKILL);
}

void exitAmongThreads() {
    for (int thread = 0; thread < 4; ++thread) std::thread(churnForever).detach();
    usleep(20'000);
    std::exit(3);
}

// The main thread tries to become another program while the signal is being handled.
void execWhileDying() {
    static std::atomic<pid_t> dying = 0;
    std::thread([] {
        dying = gettid();
        std::raise(SIGTERM);
    }).detach();
    const auto isInHandler = [] {
        std::string status;
        std::getline(std::ifstream("/proc/self/task/" + std::to_string(dying) + "/status"), status,
                     '\0');
        return status.find("SigBlk:\tf") != std::string::npos &&
               status.find("State:\tS") != std::string::npos;
    };
    while (dying == 0 || !isInHandler()) continue;
    execl("/bin/true", "true", nullptr);
}

void exitOnASignalStack() {
    std::array<char, 65536> stack;
    const stack_t signalStack{stack.data(), 0, stack.size()};
    sigaltstack(&signalStack, nullptr);
    struct sigaction action {};
    action.sa_handler = [](int) { _exit(3); };
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    void (*const volatile below)() = [] {
        void* volatile inUse = std::malloc(777);
        std::raise(SIGUSR1);
        std::free(inUse);
    };
    below();
}

using Ending = std::pair<std::string_view, void (*)()>;
constexpr std::array kEndings{
    Ending{"return", [] {}},
    Ending{"exit", [] { std::exit(3); }},
    Ending{"_exit", [] { _exit(3); }},
    Ending{"quick_exit", [] { std::quick_exit(3); }},
    Ending{"exit_group", [] { syscall(SYS_exit_group, 3); }},
    Ending{"errx", [] { errx(3, "giving up"); }},
    Ending{"last_thread", leaveToAThread},
    Ending{"threads", exitAmongThreads},
    Ending{"restricted",
           [] {
               filterCalls({SYS_exit_group}, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
               _exit(3);
           }},
    Ending{
        "restricted_and_busy",
        [] {
            filterCalls({SYS_exit_group, SYS_futex}, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
            for (int round = 0; round < 500'000; ++round) std::free(std::malloc(24));
        }},
    Ending{"signal",
           [] {
               sayDisposition();
               awaitSignal();
           }},
    Ending{"reraise", handleOnceAndRaise},
    Ending{"epoll", waitForInput},
    Ending{"exec_while_dying", execWhileDying},
    Ending{"signal_stack", exitOnASignalStack},
    Ending{"abort", std::abort},
    Ending{"vfork", runChildOfVfork},
    Ending{"child_aborts",
           [] {
               if (fork() != 0) return void(wait(nullptr));
               held = std::malloc(1);
               std::abort();
           }},
};

// The pointer must not stay in a part of the stack that is used again.
[[gnu::noinline]] void loseFarDownTheStack() {
    std::array<volatile char, 16384> distance;
    distance[0] = 0;
    passing = std::malloc(1111);
    passing = nullptr;
}

}  // namespace

int main(int /*argc*/, char** argv) {
    // Runs the rest of the arguments where ptrace is refused, or is fatal.
    if (const std::string_view mode = argv[1]; mode.starts_with("ptrace_")) {
        filterCalls({SYS_ptrace},
                    mode == "ptrace_kills" ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM,
                    SECCOMP_RET_ALLOW);
        return execv(argv[2], argv + 2);
    }
    loseFarDownTheStack();
    held = std::malloc(2222);
    for (const auto& [name, end] : kEndings)
        if (name == argv[1]) end();
    return 3;
}
