#include "viewer/state/attachment.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <QCoreApplication>
#include <array>
#include <csignal>

#include "server/source/session/discovery.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::chrono::milliseconds kCommandPoll{50};

// QProcess would kill the command when the viewer closes, before it has left its process.
pid_t startAttachCommand(const std::string& program, const std::string& pid,
                         const std::string& file, int messages) {
    if (::access(program.c_str(), X_OK) != 0) server::throwSystemError("run", program);
    const std::array<const char*, 6> words{program.c_str(), "attach", pid.c_str(), "-o",
                                           file.c_str()};
    const server::File nothing(::open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
    const pid_t viewer = ::getpid();
    const pid_t command = ::fork();
    if (command < 0) server::throwSystemError("run", program);
    if (command > 0) return command;
    // It leaves even if the viewer is killed.
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(nothing.descriptor(), STDIN_FILENO);
    ::dup2(nothing.descriptor(), STDOUT_FILENO);
    ::dup2(messages, STDERR_FILENO);
    if (::getppid() == viewer) ::execv(words[0], const_cast<char* const*>(words.data()));
    ::_exit(127);
}

}  // namespace

Attachment::Attachment(const QString& program, std::uint32_t pid, const QString& file)
    : file_(file.toStdString()),
      messages_(server::File::makeScratch()),
      command_(startAttachCommand(program.toStdString(), std::to_string(pid), file_,
                                  messages_.descriptor())) {
    QObject::connect(&poll_, &QTimer::timeout, &poll_, [this] { poll(); });
    poll_.start(kCommandPoll);
}

// Its scan may take seconds, so it is reaped later.
Attachment::~Attachment() {
    leave();
    if (command_ == 0) return;
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): the viewer ends without memory anyway
    auto* reaper = new QTimer(QCoreApplication::instance());
    QObject::connect(reaper, &QTimer::timeout, reaper, [reaper, command = command_] {
        if (::waitpid(command, nullptr, WNOHANG) == 0) return;
        reaper->stop();
        reaper->deleteLater();
    });
    reaper->start(kCommandPoll);
}

bool Attachment::leave() {
    return command_ != 0 && !std::exchange(isLeaving_, true) && ::kill(command_, SIGTERM) == 0;
}

void Attachment::poll() {
    if (::waitpid(command_, nullptr, WNOHANG) != 0) {
        command_ = 0;
        poll_.stop();
        if (!isListening_) std::exchange(onRefused, nullptr)(refusal());
        return;
    }
    if (isListening_) return;
    for (const protocol::Advert& app : server::runningApps()) {
        std::error_code missing;
        if (!std::filesystem::equivalent(app.output, file_, missing)) continue;
        isListening_ = true;
        return std::exchange(onListening, nullptr)(app);
    }
}

QString Attachment::refusal() const {
    constexpr off_t kMostBytes = 4096;
    const protocol::Bytes bytes =
        messages_.read(0, std::min(messages_.status().st_size, kMostBytes));
    QStringList lines = QString::fromStdString(std::string(bytes.begin(), bytes.end()))
                            .split('\n', Qt::SkipEmptyParts);
    for (QString& line : lines) {
        line = displayText(line.startsWith("tidemark: ") ? line.section(' ', 1) : line);
    }
    if (lines.empty()) return "tidemark attach ended without a message.";
    const QString text = lines.join('\n');
    return text.startsWith("cannot") ? 'C' + text.mid(1) : text;
}

}  // namespace tidemark::viewer
