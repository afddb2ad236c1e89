#include "server/host/run/program.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <optional>
#include <sstream>

#include "client/collector/procfs.hpp"
#include "client/system/exec_strings.hpp"
#include "server/base/error.hpp"
#include "server/base/file.hpp"

namespace tidemark::server {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxInterpreters = 4;

bool isExecutable(const fs::path& path) {
    std::error_code missing;
    return fs::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
}

fs::path lookUp(const std::string& command) {
    if (command.find('/') != std::string::npos) {
        if (isExecutable(command)) return command;
        throw Error("cannot run " + command + ": " +
                    (access(command.c_str(), F_OK) == 0
                         ? "it is not an executable file; see chmod +x"
                         : "there is no such file; check the path"));
    }
    const char* const folders = std::getenv("PATH");
    std::istringstream list(folders != nullptr ? folders : "/bin:/usr/bin");
    for (std::string folder; std::getline(list, folder, ':');)
        if (fs::path found = fs::path(folder.empty() ? "." : folder) / command; isExecutable(found))
            return found;
    if (command.find(' ') != std::string::npos)
        throw Error("cannot run " + command +
                    ": no program has that name; give each word by itself, or use sh -c");
    throw Error("cannot run " + command + ": it is not in PATH; give its path, such as ./" +
                command);
}

template <class T>
T readAt(const File& file, std::uint64_t offset) {
    T value{};
    file.read(offset, {reinterpret_cast<std::uint8_t*>(&value), sizeof value});
    return value;
}

struct PreloadObstacle {
    fs::path file;  // the program, or its interpreter
    std::string fault;
    std::string remedy;  // empty for a static program, whose resident memory can still be recorded
};

// Nothing if a library can be preloaded, or if that cannot be told.
std::optional<PreloadObstacle> obstacleIn(const fs::path& path, int interpreters = 0) {
    if (access(path.c_str(), R_OK) != 0 || interpreters > kMaxInterpreters) return std::nullopt;
    const File file = File::openToRead(path);
    const struct stat status = file.status();
    const protocol::Bytes start = file.read(0, std::min<std::size_t>(status.st_size, 256));
    const std::string text(start.begin(), start.end());
    if (text.starts_with("#!")) {
        std::string interpreter;
        std::istringstream(text.substr(2)) >> interpreter;
        if (!isExecutable(interpreter))
            return {{path, "needs " + interpreter + ", which is missing", "mend its first line"}};
        return obstacleIn(interpreter, interpreters + 1);
    }
    if (!text.starts_with(ELFMAG) || text.size() < sizeof(Elf64_Ehdr)) return std::nullopt;
    if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
        ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()))
        return {{path, "is setuid or setgid, so the loader preloads nothing into it",
                 "run a copy without that bit"}};
    const auto header = readAt<Elf64_Ehdr>(file, 0);
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return {{path, "is a 32-bit program", "build it for 64 bits"}};
    for (unsigned index = 0; index < header.e_phnum; ++index)
        if (readAt<Elf64_Phdr>(file, header.e_phoff + index * sizeof(Elf64_Phdr)).p_type ==
            PT_INTERP)
            return std::nullopt;
    return {{path, "is linked statically, so nothing can be preloaded into it"}};
}

// In the child. Unlike posix_spawn, this can leave SIGCHLD ignored.
void prepareToExec(const Launch& launch, int& report) {
    if (launch.detached) {
        setsid();
        report = fcntl(report, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        const int nothing = open("/dev/null", O_RDWR);
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        close_range(STDERR_FILENO + 1, report - 1, 0);
        closefrom(report + 1);
    }
    if (launch.signals.ignoresChildren) std::signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &launch.signals.mask, nullptr);
}

// A service manager names the process that its sockets and its watchdog are for.
std::map<std::string, std::string> variablesInChild(const Launch& launch) {
    std::map<std::string, std::string> variables = launch.variables;
    for (const char* const name : {"LISTEN_PID", "SYSTEMD_EXEC_PID", "WATCHDOG_PID"}) {
        const char* const value = std::getenv(name);
        if (value != nullptr && value == std::to_string(launch.standIn))
            variables[name] = std::to_string(getpid());
    }
    return variables;
}

}  // namespace

fs::path findRecordableProgram(const std::string& command) {
    fs::path program = lookUp(command);
    if (const auto obstacle = obstacleIn(program); obstacle && !obstacle->remedy.empty())
        throw Error(obstacle->file.string() + " " + obstacle->fault + "; " + obstacle->remedy);
    return program;
}

bool isLinkedStatically(const fs::path& program) {
    const std::optional<PreloadObstacle> obstacle = obstacleIn(program);
    return obstacle && obstacle->remedy.empty();
}

std::string preloadObstacleOf(const std::string& command) {
    try {
        const fs::path program = lookUp(command);
        const std::optional<PreloadObstacle> obstacle = obstacleIn(program);
        if (!obstacle) return "";
        return (obstacle->file == program ? "it " : "its interpreter ") + obstacle->fault;
    } catch (const Error&) {
        return "";
    }
}

fs::path besideThisCommand(const fs::path& relative) {
    fs::path path =
        (fs::read_symlink("/proc/self/exe").parent_path() / relative).lexically_normal();
    if (!fs::exists(path))
        throw Error("this part of Tidemark is not installed: there is no " + path.string());
    return path;
}

pid_t start(const Launch& launch) {
    const client::ExecStrings arguments(launch.arguments);
    std::array<int, 2> report{-1, -1};
    const pid_t pid = pipe2(report.data(), O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0) {
        prepareToExec(launch, report[1]);
        const auto environment = client::ExecStrings::environment(variablesInChild(launch));
        // As in a shell, a script with no #! line goes to sh.
        execvpe(launch.program.c_str(), arguments.get(), environment.get());
        _exit(write(report[1], &errno, sizeof errno) > 0 ? 126 : 127);
    }
    int cause = pid < 0 ? errno : 0;
    close(report[1]);
    if (pid > 0 && read(report[0], &cause, sizeof cause) > 0) waitpid(pid, nullptr, 0);
    close(report[0]);
    errno = cause;
    if (cause != 0) throwSystemError("run", launch.program.string());
    return pid;
}

protocol::Process describe(const Launch& launch, std::uint32_t pid) {
    protocol::Process process = client::procfs::describe(pid);
    process.name = launch.program.filename();
    process.commandLine = fmt::format("{}", fmt::join(launch.arguments, " "));
    return process;
}

void letGoOfInheritedStreams() {
    const File nothing(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
    std::error_code unlisted;
    for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", unlisted)) {
        const int number = std::stoi(entry.path().filename());
        // The output may be named after the descriptor of a file or a folder.
        const bool isOnDisk = entry.is_regular_file(unlisted) || entry.is_directory(unlisted);
        const bool isNeeded = number == STDERR_FILENO || (number > STDERR_FILENO && isOnDisk);
        if (fcntl(number, F_GETFD) == 0 && !isNeeded) dup2(nothing.descriptor(), number);
    }
}

}  // namespace tidemark::server
