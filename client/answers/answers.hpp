// The collector's end of the request channel; see rings/requests.hpp.
#pragma once

#include "client/answers/figures.hpp"
#include "client/collector/procfs.hpp"
#include "client/outputs/file_sink.hpp"
#include "client/rings/region.hpp"

namespace tidemark::client {

class Answers {
public:
    // What only the collector's pipeline can do.
    struct Pipeline {
        std::function<protocol::Time()> now;
        std::function<void()> flush;
        std::function<void()> checkpoint;                     // straight after a flush
        std::function<void(std::uint64_t span)> lookAtPages;  // a packed span that goes, or 0
    };

    Answers(Region& region, std::uint32_t pid, StreamWriter& stream, BlocksByAddress& liveSet,
            Figures figures, Pipeline pipeline)
        : region_(region),
          pid_(pid),
          stream_(stream),
          liveSet_(liveSet),
          figures_(figures),
          pipeline_(std::move(pipeline)) {}
    Answers(const Answers&) = delete;
    ~Answers();

    void answer(const Record& request, std::string_view text);

private:
    Answer compose(RequestKind kind, std::uint64_t number, std::string_view text);
    Answer composeAfterFlush(RequestKind kind);
    int startCapture(std::string path);
    int stopCapture();

    Region& region_;
    std::uint32_t pid_;
    StreamWriter& stream_;
    BlocksByAddress& liveSet_;
    Figures figures_;
    Pipeline pipeline_;
    Answer last_;
    std::unique_ptr<FileSink> capture_;
    procfs::Credentials captureOwner_;
};

}  // namespace tidemark::client
