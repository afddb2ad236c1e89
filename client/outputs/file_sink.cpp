#include "client/outputs/file_sink.hpp"

namespace tidemark::client {

FileSink::~FileSink() {
    if (isClosed_ || std::uncaught_exceptions() != 0) return;
    try {
        close(false);
    } catch (const std::exception&) {
        // With no memory left, the earlier capture stays beside this one.
    }
}

void FileSink::write(Part part, protocol::ByteView bytes) {
    if (part == Part::Tick || error_ != 0) return;
    try {
        file_.append(bytes);
    } catch (const WriteError& failure) {
        error_ = failure.number;
    }
}

std::string FileSink::close(bool mayMove) {
    isClosed_ = true;
    try {
        file_.keepReachable(mayMove);
    } catch (const WriteError& lost) {
        error_ = lost.number;
        file_.restoreEarlier();
        return lost.what();
    }
    // The collector outlives an app that crashes or is killed, and the earlier capture stays then.
    const bool replacesEarlier = !file_.earlierPath().empty() && file_.hasEnd();
    if (const int error = file_.close(); error_ == 0) error_ = error;
    if (error_ == 0) {
        if (replacesEarlier) file_.removeEarlier();
        return file_.detour();
    }
    const std::string earlier = file_.earlierPath();
    return file_.path() + " is incomplete: " + Refusal{error_}.text() +
           (earlier.empty() ? "" : "; the earlier file is " + earlier);
}

}  // namespace tidemark::client
