// What the library does when launch.hpp runs it as a program. It waits for the app and for each of
// its forked children to connect, and forks a process to record each, so that they share no limit.
// It ends when the last of them has ended or called exec.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <cstdio>
#include <deque>
#include <filesystem>

#include "client/collector/failure.hpp"
#include "client/files/descriptor.hpp"
#include "client/linked/app_recording.hpp"
#include "client/rings/rendezvous.hpp"
#include "client/system/own_limits.hpp"

namespace tidemark::client {
namespace {

// A sanitizer needs the standard error for its report.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kKeepsStandardError = true;
#else
constexpr bool kKeepsStandardError = false;
#endif

// The app's descriptors are needed for an output such as /dev/stdout. After that they must go, or a
// pipe or socket that the app closes would stay open.
class InheritedDescriptors {
public:
    explicit InheritedDescriptors(int listener) {
        std::error_code noProc;
        for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", noProc))
            numbers_.push_back(std::stoi(entry.path().filename()));
        for (int number = 0; noProc && number < FD_SETSIZE; ++number) numbers_.push_back(number);
        std::erase_if(numbers_, [=](int number) {
            return number == listener || fcntl(number, F_GETFD) < 0 ||
                   (kKeepsStandardError && number == STDERR_FILENO);
        });
    }

    // The standard numbers stay taken, so that no stray message can land in a capture.
    void release() {
        const Descriptor root(open("/", O_PATH));
        for (const int number : std::exchange(numbers_, {}))
            number <= STDERR_FILENO ? dup2(root.get(), number) : close(number);
        fchdir(root.get());  // the app's folder may be on a disk that is to be unmounted
    }

private:
    std::vector<int> numbers_;
};

Descriptor watchChildren() {
    std::signal(SIGCHLD, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGCHLD);
    return Descriptor(signalfd(-1, &only, SFD_NONBLOCK));
}

class CollectorProcess {
public:
    explicit CollectorProcess(int listener) : listener_(listener), inherited_(listener) {
        family().secret = randomNumber();
    }

    // Returns in each process that it forks too, once that has nothing left to do.
    void run() {
        // The app may have been killed before it could connect.
        constexpr int kPatienceMs = 30'000;
        // With nothing to record, there may still be forked children that have had no event.
        for (int restMs = kPatienceMs; listener_;) {
            if (!handleNext(recordings_ != 0 ? -1 : restMs) && !hasStarted_) return;
            if (!hasStarted_ || !listener_) continue;
            if (recordings_ == 0 && !memory_.isInUseElsewhere()) return;
            restMs = recordings_ != 0 ? 1 : std::min(2 * restMs, kPatienceMs);
        }
    }

private:
    // Anybody can connect, and say nothing.
    static constexpr std::size_t kMostSilentLinks = 256;

    Family& family() const { return *static_cast<Family*>(memory_.data()); }

    // Returns false if the time ran out.
    bool handleNext(int timeoutMs) {
        std::vector<pollfd> watched{{listener_.get(), POLLIN}, {childEnds_.get(), POLLIN}};
        for (const Descriptor& link : silent_) watched.push_back({link.get(), POLLIN});
        if (poll(watched.data(), watched.size(), timeoutMs) == 0) return false;
        for (signalfd_siginfo end{}; read(childEnds_.get(), &end, sizeof end) > 0;) continue;
        while (waitpid(-1, nullptr, WNOHANG) > 0) --recordings_;
        const auto speaking = std::find_if(watched.begin() + 2, watched.end(),
                                           [](const pollfd& link) { return link.revents != 0; });
        if (speaking != watched.end()) {
            const auto place = silent_.begin() + (speaking - watched.begin() - 2);
            const Descriptor link = std::move(*place);
            silent_.erase(place);
            admit(link);
        } else if (watched[0].revents != 0) {
            Descriptor link(accept(listener_.get(), nullptr, nullptr));
            if (!silent_.empty() && (!link || silent_.size() == kMostSilentLinks))
                silent_.pop_front();
            if (link) silent_.push_back(std::move(link));
        }
        return true;
    }

    // A child that has changed its user shows that it has the shared memory.
    void admit(const Descriptor& link) {
        ucred peer{};
        socklen_t size = sizeof peer;
        rendezvous::Hello hello{.bytes = 0};
        if (getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
            recv(link.get(), &hello, sizeof hello, MSG_DONTWAIT) <= 0 || !hello.isOfThisBuild() ||
            (peer.uid != geteuid() && hello.secret != family().secret))
            return;
        const pid_t recording = fork();
        if (recording == 0) {
            listener_.close();
            silent_.clear();
            return recordProcess(
                {link.get(), static_cast<std::uint32_t>(peer.pid), hello.forkedFrom}, settings_,
                memory_, [this] { inherited_.release(); });
        }
        if (recording < 0)
            std::perror("tidemark: the collector cannot start a process; see ulimit -u");
        if (recording > 0) ++recordings_;
        hasStarted_ = true;
        inherited_.release();
    }

    Descriptor listener_;
    InheritedDescriptors inherited_;
    Descriptor childEnds_ = watchChildren();
    Settings settings_ = readSettings();
    SharedMemory memory_{sizeof(Family)};
    std::deque<Descriptor> silent_;  // links that have sent no Hello yet
    int recordings_ = 0;
    bool hasStarted_ = false;
};

}  // namespace
}  // namespace tidemark::client

int main(int count, char** words) {
    using namespace tidemark::client;
    constexpr std::size_t kThreadStackBytes = std::size_t{512} << 10;
    if (count != 2) {
        std::fputs("This is Tidemark's client library, which starts itself when it needs to.\n",
                   stderr);
        return 2;
    }
    prctl(PR_SET_NAME, "tidemark");
    fitIntoAddressSpace(kThreadStackBytes);
    raiseOwnLimits();
    try {
        CollectorProcess(std::stoi(words[1])).run();
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "tidemark: %s\n", explainFailure(error));
        return 1;
    }
}
