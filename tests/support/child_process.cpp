#include "support/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <csignal>
#include <fstream>
#include <sstream>
#include <utility>

#include "client/system/exec_strings.hpp"
#include "support/eventually.hpp"

namespace tidemark::testing {

ScratchFolder::ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "tidemark-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
        throw std::system_error(errno, std::generic_category(), pattern);
    path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

ChildProcess::ChildProcess(const std::vector<std::string>& command, const Variables& variables) {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    input_ = ends[0];
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    for (const auto& [number, name] : {std::pair(STDOUT_FILENO, "out"), {STDERR_FILENO, "err"}})
        posix_spawn_file_actions_addopen(&files, number, (folder_ / name).c_str(),
                                         O_WRONLY | O_CREAT | O_APPEND, 0600);
    // At its first level, bash takes a socket on its input for ssh, and reads the user's files.
    Variables all = variables;
    all.emplace("SHLVL", "1");
    const int error =
        posix_spawnp(&pid_, command[0].c_str(), &files, nullptr, client::ExecStrings(command).get(),
                     client::ExecStrings::environment(all, "TIDEMARK_").get());
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
}

ChildProcess::~ChildProcess() {
    if (pid_ != 0) {
        signal(SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    close(input_);
}

void ChildProcess::signal(int number) const {
    if (pid_ != 0) kill(pid_, number);
}

void ChildProcess::sendLine() const { send(input_, "\n", 1, MSG_NOSIGNAL); }

void ChildProcess::endInput() const { shutdown(input_, SHUT_WR); }

std::string ChildProcess::awaitOutput(const std::string& text) const {
    std::string printed;
    eventually("the output \"" + text + "\"", [&] {
        printed = readFile(folder_ / "out") + readFile(folder_ / "err");
        return printed.find(text) != std::string::npos;
    });
    return printed;
}

Outcome ChildProcess::wait() {
    int status = 0;
    rusage usage{};
    wait4(std::exchange(pid_, 0), &status, 0, &usage);
    return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
            readFile(folder_ / "out"), readFile(folder_ / "err"), usage};
}

Outcome run(const std::vector<std::string>& command, const Variables& variables) {
    return ChildProcess(command, variables).wait();
}

std::string awaitAddress(const ChildProcess& app) {
    const std::string lead = "waiting for a viewer on ";
    const std::string printed = app.awaitOutput(lead);
    const std::size_t start = printed.find(lead) + lead.size();
    return printed.substr(start, printed.find('\n', start) - start);
}

CollectorWatch::CollectorWatch() { prctl(PR_SET_CHILD_SUBREAPER, 1); }
CollectorWatch::~CollectorWatch() { prctl(PR_SET_CHILD_SUBREAPER, 0); }

// It is the only child that leads a session.
pid_t CollectorWatch::pid() {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        const pid_t other = std::atoi(entry.path().filename().c_str());
        siginfo_t end{};
        if (other > 0 && getsid(other) == other &&
            waitid(P_PID, other, &end, WEXITED | WNOHANG | WNOWAIT) == 0)
            return other;
    }
    throw std::runtime_error("no collector process was adopted");
}

rusage CollectorWatch::awaitUsage() {
    rusage usage{};
    wait4(pid(), nullptr, 0, &usage);
    return usage;
}

void CollectorWatch::awaitAll() {
    for (const pid_t group = pid(); waitpid(-group, nullptr, 0) > 0;) continue;
}

void awaitUnlocked(const std::string& capture) {
    const int file = open(capture.c_str(), O_RDONLY | O_CLOEXEC);
    flock(file, LOCK_SH);
    close(file);
}

std::string readFile(const std::string& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    return contents.str();
}

double figureIn(const std::string& output, const std::string& name) {
    const std::size_t at = output.find(name + "=");
    if (at == std::string::npos) throw std::runtime_error("no " + name + " in: " + output);
    return std::stod(output.substr(at + name.size() + 1));
}

}  // namespace tidemark::testing
