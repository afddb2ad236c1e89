#include "server/run/program.hpp"

#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>
#include <cstring>
#include <sstream>

#include "server/error.hpp"
#include "server/session/file.hpp"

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
    throw Error("cannot run " + command + ": it is not in PATH; give its path, such as ./" +
                command);
}

template <class T>
T readAt(const File& file, std::uint64_t offset) {
    T value{};
    file.read(offset, {reinterpret_cast<std::uint8_t*>(&value), sizeof value});
    return value;
}

// Empty if a library can be preloaded, or if that cannot be told.
std::string obstacleIn(const fs::path& path, int interpreters = 0) {
    if (access(path.c_str(), R_OK) != 0 || interpreters > kMaxInterpreters) return "";
    const File file = File::openToRead(path);
    const struct stat status = file.status();
    const protocol::Bytes start = file.read(0, std::min<std::size_t>(status.st_size, 256));
    const std::string text(start.begin(), start.end());
    if (text.starts_with("#!")) {
        std::string interpreter;
        std::istringstream(text.substr(2)) >> interpreter;
        if (!isExecutable(interpreter))
            return path.string() + " needs " + interpreter +
                   ", which is missing; mend its first line";
        return obstacleIn(interpreter, interpreters + 1);
    }
    if (!text.starts_with(ELFMAG) || text.size() < sizeof(Elf64_Ehdr)) return "";
    if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
        ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()))
        return path.string() +
               " is setuid or setgid, so the loader preloads nothing into it; run a copy without "
               "that bit";
    const auto header = readAt<Elf64_Ehdr>(file, 0);
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return path.string() + " is a 32-bit program; build it for 64 bits";
    for (unsigned index = 0; index < header.e_phnum; ++index)
        if (readAt<Elf64_Phdr>(file, header.e_phoff + index * sizeof(Elf64_Phdr)).p_type ==
            PT_INTERP)
            return "";
    return path.string() +
           " is linked statically, so nothing can be preloaded into it; link it dynamically";
}

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
    std::vector<char*> pointers(strings.size() + 1);
    for (std::size_t index = 0; index < strings.size(); ++index)
        pointers[index] = strings[index].data();
    return pointers;
}

}  // namespace

fs::path findPreloadableProgram(const std::string& command) {
    fs::path program = lookUp(command);
    if (const std::string obstacle = obstacleIn(program); !obstacle.empty()) throw Error(obstacle);
    return program;
}

fs::path besideThisCommand(const fs::path& relative) {
    fs::path path =
        (fs::read_symlink("/proc/self/exe").parent_path() / relative).lexically_normal();
    if (!fs::exists(path))
        throw Error("this part of Tidemark is not installed: there is no " + path.string());
    return path;
}

pid_t start(const Launch& launch) {
    std::vector<std::string> arguments = launch.arguments;
    std::vector<std::string> environment;
    for (char** entry = environ; *entry != nullptr; ++entry)
        if (!launch.variables.contains(std::string(*entry, std::strcspn(*entry, "="))))
            environment.emplace_back(*entry);
    for (const auto& [name, value] : launch.variables)
        environment.emplace_back(name).append("=" + value);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (launch.detached) {
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0);
        posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO);
        posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (launch.detached ? POSIX_SPAWN_SETSID : 0));
    posix_spawnattr_setsigmask(&attributes, &launch.signalMask);
    pid_t pid = 0;
    errno = posix_spawn(&pid, launch.program.c_str(), &files, &attributes,
                        pointersTo(arguments).data(), pointersTo(environment).data());
    if (errno == ENOEXEC) {  // a script with no #! line, which shells run too
        arguments[0] = launch.program;
        arguments.insert(arguments.begin(), "/bin/sh");
        errno = posix_spawn(&pid, "/bin/sh", &files, &attributes, pointersTo(arguments).data(),
                            pointersTo(environment).data());
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (errno != 0) throwSystemError("run", launch.program.string());
    return pid;
}

}  // namespace tidemark::server
