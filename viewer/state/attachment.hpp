// A `tidemark attach` that the viewer has started. It leaves its process when this ends.
#pragma once

#include <QTimer>
#include <functional>

#include "protocol/handshake.hpp"
#include "server/base/file.hpp"

namespace tidemark::viewer {

class Attachment {
public:
    // `program` is the `tidemark` command, and `file` an absolute path. Throws server::Error.
    Attachment(const QString& program, std::uint32_t pid, const QString& file);
    Attachment(const Attachment&) = delete;
    ~Attachment();

    // One of these is called once, and may destroy this.
    std::function<void(const protocol::Advert&)> onListening;
    std::function<void(const QString&)> onRefused;

    // Asks the command to scan the process and leave it. False if it was asked before, or is gone.
    bool leave();

private:
    void poll();
    QString refusal() const;

    std::string file_;
    server::File messages_;  // its standard error, which must outlive the viewer
    pid_t command_ = 0;      // 0 once it has ended
    bool isListening_ = false;
    bool isLeaving_ = false;
    QTimer poll_;
};

}  // namespace tidemark::viewer
