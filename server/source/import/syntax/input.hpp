// A file read from front to back, with its compression undone and its text in UTF-8.
#pragma once

#include <memory>
#include <optional>

#include "server/source/import/import.hpp"
#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/limits.hpp"

namespace tidemark::server::importing {

// Bytes that are made as they are asked for.
class ByteQueue {
public:
    // Fills the start of the buffer and returns how much; 0 at the end.
    using Source = std::function<std::size_t(std::span<char>)>;

    explicit ByteQueue(Source source) : source_(std::move(source)) {}

    // At least that many, unless they end. Valid until the next call of ahead().
    std::string_view ahead(std::size_t bytes) {
        if (end_ - begin_ < bytes) [[unlikely]]
            fill(bytes);
        return {buffer_.data() + begin_, end_ - begin_};
    }
    void skip(std::size_t bytes) { begin_ += bytes; }
    std::uint64_t offset() const { return dropped_ + begin_; }

private:
    void fill(std::size_t bytes);

    Source source_;
    std::string buffer_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    std::uint64_t dropped_ = 0;
};

// Any read may throw Fault, Error or Cancelled.
class Input {
public:
    // Readers keep `position` up to date, for the message of a Fault.
    Input(const File& file, const ImportWatch& watch, Position& position);
    Input(const Input&) = delete;

    const File& file() const { return file_; }
    bool isEncoded() const { return firstLayer_ != nullptr; }
    ByteQueue& bytes() { return bytes_; }
    void setPosition(const Position& position) { position_ = position; }
    // For bytes that repeat earlier ones and leave nothing more to keep: a compressed file may
    // unpack to that many more.
    void excuse(std::uint64_t bytes) { excusedBytes_ += bytes; }
    // Throws Cancelled.
    void reportProgress(double share) const;

    struct Line {
        std::string_view text;
        std::string_view end;  // LF, CR LF or CR; empty at the end of the file
        std::uint64_t number = 0;
    };
    // Valid until the next read.
    std::optional<Line> nextLine();

private:
    struct Layer;

    std::size_t readFile(std::span<char> into);
    std::size_t readLayer(Layer& layer, std::span<char> into);

    const File& file_;
    const ImportWatch& watch_;
    Position& position_;
    std::uint64_t fileBytes_;
    std::uint64_t fileOffset_ = 0;
    ByteQueue bytes_;
    const Layer* firstLayer_ = nullptr;  // the one that reads the file; `bytes_` owns it
    std::uint64_t excusedBytes_ = 0;
    std::uint64_t lines_ = 0;
};

}  // namespace tidemark::server::importing
