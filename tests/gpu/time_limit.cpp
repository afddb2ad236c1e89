// tidemark-time-limit SECONDS COMMAND...
//
// Runs a command, and exits with its status. If the time runs out, it prints the stack of every
// thread of every process that the command started, ends those processes, and exits with 124.
// It adopts their orphans, so it knows them all, and may trace them where only ancestors may.
#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace {

constexpr int kTimedOut = 124;
constexpr int kMostFrames = 64;
// A thread that is stuck inside the GPU's driver neither stops for a tracer nor dies.
constexpr unsigned kPatienceSeconds = 1;

volatile std::sig_atomic_t firstSignal = 0;

// With no SA_RESTART, the signal ends the wait that it arrives in. If it arrives between two waits,
// the alarm ends the next one.
void interruptWaitsOn(int signal) {
    struct sigaction action {};
    action.sa_handler = [](int received) {
        if (firstSignal == 0) firstSignal = received;
        alarm(kPatienceSeconds);
    };
    sigaction(signal, &action, nullptr);
}

std::string procFile(pid_t id, const char* name) {
    std::string text;
    std::getline(std::ifstream("/proc/" + std::to_string(id) + "/" + name), text, '\n');
    std::replace(text.begin(), text.end(), '\0', ' ');
    return text;
}

std::vector<pid_t> idsIn(const std::string& folder) {
    std::vector<pid_t> ids;
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(folder, gone), end; entry != end;
         entry.increment(gone))
        if (const pid_t id = std::atoi(entry->path().filename().c_str())) ids.push_back(id);
    return ids;
}

// Each comes after its parent.
std::vector<pid_t> descendants() {
    std::multimap<pid_t, pid_t> children;
    for (const pid_t process : idsIn("/proc")) {
        const std::string stat = procFile(process, "stat");
        pid_t parent = 0;
        if (std::sscanf(stat.c_str() + stat.rfind(')') + 1, " %*c %d", &parent) == 1)
            children.emplace(parent, process);
    }
    std::vector<pid_t> found{getpid()};
    for (std::size_t next = 0; next < found.size(); ++next)
        while (const auto child = children.extract(found[next])) found.push_back(child.mapped());
    found.erase(found.begin());
    return found;
}

std::string functionAt(Dwfl_Module* module, Dwarf_Addr address) {
    const char* const name = dwfl_module_addrname(module, address);
    if (name == nullptr) return "?";
    if (std::strncmp(name, "_Z", 2) != 0) return name;
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
    return plain != nullptr ? plain.get() : name;
}

int printFrame(Dwfl_Frame* frame, void* printed) {
    Dwarf_Addr address = 0;
    bool isInnermost = false;
    if (!dwfl_frame_pc(frame, &address, &isInnermost)) return DWARF_CB_ABORT;
    if (!isInnermost) --address;  // a return address lies after its call
    Dwfl_Module* const module =
        dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(frame)), address);
    Dwarf_Addr base = 0;
    const char* const path =
        dwfl_module_info(module, nullptr, &base, nullptr, nullptr, nullptr, nullptr, nullptr);
    std::printf("    %.120s  %s+%#zx\n", functionAt(module, address).c_str(),
                path != nullptr ? basename(path) : "", static_cast<std::size_t>(address - base));
    return ++*static_cast<int*>(printed) < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

void printStacks(pid_t process) {
    // Debug files are not looked for, since libdw may ask a server for them.
    static constexpr Dwfl_Callbacks kCallbacks{
        .find_elf = dwfl_linux_proc_find_elf,
        .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*,
                             const char*, GElf_Word, char**) { return -1; }};
    const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&kCallbacks), dwfl_end);
    dwfl_linux_proc_report(session.get(), process);
    dwfl_report_end(session.get(), nullptr, nullptr);
    dwfl_linux_proc_attach(session.get(), process, false);

    std::printf("Process %d: %.300s\n", process, procFile(process, "cmdline").c_str());
    for (const pid_t thread : idsIn("/proc/" + std::to_string(process) + "/task")) {
        std::printf("  Thread %d (%s), kernel wait: %s\n", thread, procFile(thread, "comm").c_str(),
                    procFile(thread, "wchan").c_str());
        int printed = 0;
        alarm(kPatienceSeconds);
        dwfl_getthread_frames(session.get(), thread, printFrame, &printed);
        if (printed == 0) std::printf("    It has no stack to show: %s\n", dwfl_errmsg(-1));
        std::fflush(stdout);
    }
}

// Reaps children until `wanted` ends, and gives its status, or until a signal comes.
std::optional<int> statusOf(pid_t wanted, unsigned seconds) {
    alarm(seconds);
    int status = 0;
    for (pid_t ended = 0; (ended = wait(&status)) > 0;)
        if (ended == wanted)
            return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return std::nullopt;
}

// Python's faulthandler answers SIGABRT with the Python stack of each thread. The signals are a
// moment apart, so that two processes do not write through each other.
void askForPythonStacks(const std::vector<pid_t>& processes) {
    for (auto process = processes.rbegin(); process != processes.rend(); ++process) {
        std::error_code gone;
        const std::filesystem::path program =
            std::filesystem::read_symlink("/proc/" + std::to_string(*process) + "/exe", gone);
        if (!program.filename().string().starts_with("python")) continue;
        kill(*process, SIGABRT);
        usleep(300'000);
    }
}

// It takes several rounds if a process forks meanwhile.
void endDescendants() {
    for (int round = 0; round < 3; ++round) {
        for (const pid_t process : descendants()) kill(process, SIGKILL);
        statusOf(0, kPatienceSeconds);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const int seconds = argc > 2 ? std::atoi(argv[1]) : 0;
    if (seconds <= 0) {
        std::fputs("usage: tidemark-time-limit SECONDS COMMAND...\n", stderr);
        return 2;
    }
    for (const int signal : {SIGALRM, SIGINT, SIGTERM}) interruptWaitsOn(signal);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);

    const pid_t command = fork();
    if (command == 0) {
        const rlimit noCoreFiles{};
        setrlimit(RLIMIT_CORE, &noCoreFiles);
        setenv("PYTHONFAULTHANDLER", "1", 1);
        execvp(argv[2], argv + 2);
    }
    if (command <= 0) {
        std::perror(argv[2]);
        return 127;
    }

    const std::optional<int> status = statusOf(command, seconds);
    const int cause = firstSignal;
    if (!status && cause == SIGALRM) {
        std::printf("The time limit of %d s has run out. These processes were still running:\n",
                    seconds);
        const std::vector<pid_t> processes = descendants();
        for (const pid_t process : processes) printStacks(process);
        askForPythonStacks(processes);
    }
    endDescendants();
    return status.value_or(cause == SIGALRM ? kTimedOut : 128 + cause);
}
