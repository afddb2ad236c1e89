#include "server/output/export/merged_lines.hpp"

#include <algorithm>
#include <cstring>
#include <queue>

#include "server/base/error.hpp"

namespace tidemark::server {
namespace {

struct WaitingLine {
    Time time = 0;
    std::uint64_t bytes = 0;  // of the text that follows
};

class SequenceReader {
public:
    SequenceReader(const File& file, std::uint64_t begin, std::uint64_t end)
        : file_(&file), next_(begin), end_(end) {}

    // Moves to the next line and gives its time, or nothing at the end.
    std::optional<Time> advance() {
        if (next_ == end_) {
            buffer_ = protocol::Bytes();
            return std::nullopt;
        }
        // Thousands of sequences may wait for their first line's turn, so that reads no text yet.
        std::memcpy(&line_, take(sizeof line_, buffer_.empty() ? 0 : kReadAhead), sizeof line_);
        return line_.time;
    }

    // It must be called once for each line.
    std::string_view text() { return {take(line_.bytes, kReadAhead), line_.bytes}; }

private:
    static constexpr std::uint64_t kReadAhead = 8 << 10;

    const char* take(std::uint64_t bytes, std::uint64_t ahead) {
        if (next_ + bytes > bufferStart_ + buffer_.size()) {
            bufferStart_ = next_;
            buffer_ = file_->read(next_, std::min(bytes + ahead, end_ - next_));
        }
        const std::uint64_t place = std::exchange(next_, next_ + bytes) - bufferStart_;
        return reinterpret_cast<const char*>(buffer_.data()) + place;
    }

    const File* file_;
    std::uint64_t next_;
    std::uint64_t end_;
    std::uint64_t bufferStart_ = 0;
    protocol::Bytes buffer_;
    WaitingLine line_;
};

}  // namespace

void MergedLines::add(Time time, std::string_view line) {
    constexpr std::size_t kMostPending = 256 << 10;
    const WaitingLine head{time, line.size()};
    pending_.append(reinterpret_cast<const char*>(&head), sizeof head).append(line);
    if (pending_.size() >= kMostPending) flush();
}

void MergedLines::flush() {
    scratch_.write(writtenBytes_,
                   {reinterpret_cast<const std::uint8_t*>(pending_.data()), pending_.size()});
    writtenBytes_ += pending_.size();
    pending_.clear();
}

void MergedLines::writeTo(Output& output, const std::stop_token& stop) {
    flush();
    starts_.push_back(writtenBytes_);
    std::vector<SequenceReader> readers;
    using Turn = std::pair<Time, std::size_t>;
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    const auto queue = [&](std::size_t sequence) {
        if (const std::optional<Time> time = readers[sequence].advance())
            turns.emplace(*time, sequence);
    };
    for (std::size_t sequence = 0; sequence + 1 < starts_.size(); ++sequence) {
        readers.emplace_back(scratch_, starts_[sequence], starts_[sequence + 1]);
        queue(sequence);
    }
    while (!turns.empty()) {
        throwIfStopped(stop);
        const std::size_t sequence = turns.top().second;
        turns.pop();
        output.buffer() += readers[sequence].text();
        output.flushIfFull();
        queue(sequence);
    }
}

}  // namespace tidemark::server
