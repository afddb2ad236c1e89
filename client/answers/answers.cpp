#include "client/answers/answers.hpp"

#include "client/answers/app_rights.hpp"
#include "client/system/futex.hpp"

namespace tidemark::client {

Answers::~Answers() {
    if (!capture_) return;
    const ActingAs app(captureOwner_);
    capture_.reset();
}

void Answers::answer(const Record& request, std::string_view text) {
    const auto kind = static_cast<RequestKind>(request.first & 0xFF);
    std::size_t offset = 0;
    if (kind == RequestKind::More) {
        offset = std::min<std::size_t>(request.second, last_.bytes.size());
    } else {
        pipeline_.lookAtPages(kind == RequestKind::LookAtPages ? request.second : 0);
        figures_.setNow(pipeline_.now());
        try {
            last_ = compose(kind, request.second, text);
        } catch (const std::bad_alloc&) {
            last_ = Answer::ofError(ENOMEM);
        }
    }
    RequestChannel& channel = region_.requests;
    channel.shape = last_.shape;
    const std::size_t sent =
        last_.bytes.copy(reinterpret_cast<char*>(channel.part.data()), channel.part.size(), offset);
    if (offset + sent == last_.bytes.size()) std::string().swap(last_.bytes);
    channel.lastAnswered.store(static_cast<std::uint32_t>(request.first >> 8));
    futexWakeAll(channel.lastAnswered);
}

Answer Answers::compose(RequestKind kind, std::uint64_t number, std::string_view text) {
    switch (kind) {
        case RequestKind::Totals: return answerWith(figures_.totals(text));
        case RequestKind::Pools: return figures_.pools();
        case RequestKind::LiveBlocks: {
            const LongWork work(region_);
            return figures_.liveBlocks(text);
        }
        case RequestKind::FreedBlocks: return figures_.freedBlocks(text);
        case RequestKind::Events: return figures_.events(text, number);
        case RequestKind::Counter: return answerWith(figures_.counterValues()[text]);
        case RequestKind::Counters: return figures_.counters();
        case RequestKind::TimelineCsv: {
            const LongWork work(region_);
            return Answer::ofText(figures_.timelineCsv());
        }
        case RequestKind::SetWindow:
            if (number > EventWindow::kMaxCapacity) return Answer::ofError(EINVAL);
            liveSet_.window().setCapacity(number);
            return {};
        case RequestKind::LookAtPages: return {};
        case RequestKind::StartCapture: return Answer::ofError(startCapture(std::string(text)));
        default: return composeAfterFlush(kind);
    }
}

Answer Answers::composeAfterFlush(RequestKind kind) {
    pipeline_.flush();
    switch (kind) {
        case RequestKind::Zones: return figures_.zones();
        case RequestKind::Metrics: return figures_.metrics();
        case RequestKind::Summary: return Answer::ofText(summaryOf(figures_));
        case RequestKind::ZonesCsv: return Answer::ofText(figures_.zonesCsv());
        case RequestKind::Reset: figures_.reset(); return {};
        case RequestKind::StopCapture: return Answer::ofError(stopCapture());
        default: return Answer::ofError(stream_.sinkError());
    }
}

int Answers::startCapture(std::string path) {
    if (capture_) return EBUSY;
    if (!path.starts_with('/')) return ENOENT;
    captureOwner_ = procfs::credentials(pid_);
    path = asSeenBy(pid_, path);
    pipeline_.flush();
    try {
        const ActingAs app(captureOwner_);
        if (!app) return EPERM;
        capture_ = std::make_unique<FileSink>(std::move(path));
    } catch (const WriteError& error) {
        return error.number;
    }
    stream_.addSink(*capture_);
    pipeline_.checkpoint();
    return capture_->error() != 0 ? stopCapture() : 0;
}

int Answers::stopCapture() {
    if (!capture_) return EINVAL;
    stream_.removeSink(*capture_, pipeline_.now());
    const ActingAs app(captureOwner_);
    capture_->close(false);
    return std::exchange(capture_, nullptr)->error();
}

}  // namespace tidemark::client
