// What the library does when launch.hpp runs it as a program. It records the app and each forked
// child that connects, and ends when the last of them has ended or called exec.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <cstdio>
#include <filesystem>
#include <future>
#include <list>
#include <thread>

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
    void release() const {
        const int root = open("/", O_PATH);
        for (const int number : numbers_)
            number <= STDERR_FILENO ? dup2(root, number) : close(number);
        fchdir(root);  // the app's folder may be on a disk that is to be unmounted
        close(root);
    }

private:
    std::vector<int> numbers_;
};

void setPatience(int socket, time_t seconds) {
    const timeval patience{.tv_sec = seconds};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

class CollectorProcess {
public:
    explicit CollectorProcess(int listener) : listener_(listener), inherited_(listener) {
        family().secret = randomNumber();
    }

    void run() {
        std::promise<void> started;
        const std::future<void> hasStarted = started.get_future();
        const std::jthread first([&] {
            serveFirst(std::move(started));
            memory_.waitUntilUnused();
            shutdown(listener_, SHUT_RDWR);
        });
        hasStarted.wait();
        serveForkedChildren();
    }

private:
    static constexpr time_t kPatienceSeconds = 30;

    Family& family() const { return *static_cast<Family*>(memory_.data()); }

    void serveFirst(std::promise<void> started) {
        const auto onStarted = [&] {
            inherited_.release();
            setPatience(listener_, 0);
            started.set_value();
        };
        // The app may have been killed before it could connect.
        setPatience(listener_, kPatienceSeconds);
        try {
            for (int link = 0; (link = accept(listener_, nullptr, nullptr)) >= 0;)
                if (serve(link, onStarted)) return;
        } catch (const std::exception& error) {
            std::fprintf(stderr, "tidemark: %s\n", error.what());
        }
    }

    // Until the socket is shut down.
    void serveForkedChildren() {
        std::list<std::future<bool>> recordings;
        for (int link = 0; (link = accept(listener_, nullptr, nullptr)) >= 0 || errno != EINVAL;) {
            recordings.remove_if([](const std::future<bool>& recording) {
                return recording.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
            });
            try {
                if (link < 0) throw std::system_error(errno, std::generic_category());
                recordings.push_back(
                    std::async(std::launch::async, [this, link] { return serve(link, [] {}); }));
            } catch (const std::exception&) {
                // With no descriptor or thread to spare, the child finds that it is not recorded.
                close(link);
                std::this_thread::sleep_for(std::chrono::milliseconds(10));
            }
        }
    }

    // Anybody can connect. A child that has changed its user shows that it has the shared memory.
    bool serve(int link, const std::function<void()>& onStarted) const {
        const std::unique_ptr<int, void (*)(int*)> closer(&link, [](int* open) { close(*open); });
        ucred peer{};
        socklen_t size = sizeof peer;
        rendezvous::Hello hello{.bytes = 0};
        setPatience(link, kPatienceSeconds);
        if (getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
            recv(link, &hello, sizeof hello, 0) <= 0 || !hello.isOfThisBuild() ||
            (peer.uid != geteuid() && hello.secret != family().secret))
            return false;
        recordProcess({link, static_cast<std::uint32_t>(peer.pid), hello.forkedFrom}, settings_,
                      memory_, onStarted);
        return true;
    }

    int listener_;
    InheritedDescriptors inherited_;
    Settings settings_ = readSettings();
    SharedMemory memory_{sizeof(Family)};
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
        std::fprintf(stderr, "tidemark: %s\n", error.what());
        return 1;
    }
}
