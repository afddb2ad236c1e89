#pragma once

#include <sys/resource.h>
#include <sys/types.h>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace tidemark::testing {

// A folder that is removed with all that it holds.
class ScratchFolder {
public:
    ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder();

    std::string operator/(const std::string& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

using Variables = std::map<std::string, std::string>;

struct Outcome {
    int status = 0;  // as a shell gives it: 128 plus the number of a fatal signal
    std::string out;
    std::string err;
    rusage usage{};
};

// A running program, killed if it outlives this object. It sees no TIDEMARK_* variables but those
// given.
class ChildProcess {
public:
    explicit ChildProcess(const std::vector<std::string>& command, const Variables& variables = {});
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess();

    pid_t pid() const { return pid_; }
    void signal(int number) const;
    // Lets a program go on that waits for a line of input.
    void sendLine() const;
    void endInput() const;
    // Returns what it has printed, once that holds `text`. Throws after two minutes.
    std::string awaitOutput(const std::string& text) const;
    Outcome wait();

private:
    ScratchFolder folder_;
    pid_t pid_ = 0;
    int input_ = -1;
};

Outcome run(const std::vector<std::string>& command, const Variables& variables = {});

// Adopts the collector processes of the linked apps that are started while this lives.
class CollectorWatch {
public:
    CollectorWatch();
    CollectorWatch(const CollectorWatch&) = delete;
    CollectorWatch& operator=(const CollectorWatch&) = delete;
    ~CollectorWatch();

    // Of the one collector that has been adopted.
    static pid_t pid();
    static rusage awaitUsage();
    // Waits for the processes that it has forked too, which are adopted if it is killed.
    static void awaitAll();
};

// Where an app that was started with TIDEMARK_WAIT=1 waits for a viewer.
std::string awaitAddress(const ChildProcess& app);

std::string readFile(const std::string& path);
// The collector of an app that ends without calling exit finishes its capture a moment later.
void awaitUnlocked(const std::string& capture);

// The number after "name=" in a program's output. Throws if there is none.
double figureIn(const std::string& output, const std::string& name);

}  // namespace tidemark::testing
