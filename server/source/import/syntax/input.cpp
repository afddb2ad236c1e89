#include "server/source/import/syntax/input.hpp"

#include <algorithm>
#include <utility>

#include "server/model/types.hpp"
#include "server/source/import/syntax/decoders.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::size_t kFillBytes = std::size_t{256} << 10;
constexpr std::size_t kMagicBytes = 4;
constexpr int kMaxCompressedLayers = 3;
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

}  // namespace

struct Input::Layer {
    std::size_t read(std::span<char> into) {
        std::span<char> room = into;
        // A character may be cut in two, so a decoder that is stuck gets more to look at.
        for (std::size_t wanted = 1; room.size() == into.size();) {
            const std::string_view offered = below.ahead(wanted);
            std::string_view rest = offered;
            const bool sound = decoder->decode(rest, room);
            below.skip(offered.size() - rest.size());
            if (!sound) fail("its {} data is damaged at byte {}", decoder->name(), below.offset());
            if (room.size() == into.size() && offered.size() < wanted) return finish(rest);
            wanted = rest.size() + 1;
        }
        return into.size() - room.size();
    }

    std::size_t finish(std::string_view rest) const {
        if (!rest.empty() || !decoder->isWhole())
            fail("its {} data is cut short at byte {}", decoder->name(), below.offset());
        return 0;
    }

    ByteQueue below;
    std::unique_ptr<Decoder> decoder;
    std::uint64_t given = 0;
};

// The buffer grows with the bytes that arrive, never with what a file claims.
void ByteQueue::fill(std::size_t bytes) {
    buffer_.erase(0, begin_);
    dropped_ += begin_;
    end_ -= std::exchange(begin_, 0);
    while (end_ < bytes) {
        buffer_.resize(std::max(buffer_.size(), end_ + kFillBytes));
        const std::size_t received = source_({buffer_.data() + end_, kFillBytes});
        if (received == 0) return;
        end_ += received;
    }
}

Input::Input(const File& file, const ImportWatch& watch, Position& position)
    : file_(file),
      watch_(watch),
      position_(position),
      fileBytes_(file.status().st_size),
      bytes_([this](std::span<char> into) { return readFile(into); }) {
    // UTF-16 is no compression, and nothing but text lies inside it.
    bool isText = false;
    for (int layers = 0; !isText; ++layers) {
        std::unique_ptr<Decoder> decoder = Decoder::forStart(bytes_.ahead(kMagicBytes));
        if (!decoder) break;
        isText = decoder->name() == "UTF-16";
        if (!isText && layers == kMaxCompressedLayers)
            failAtLimit("it", "{} layers of gzip or zstd compression; unpack it first",
                        kMaxCompressedLayers);
        const auto layer = std::make_shared<Layer>(Layer{std::move(bytes_), std::move(decoder)});
        bytes_ = ByteQueue([this, layer](std::span<char> into) { return readLayer(*layer, into); });
        if (layers == 0) firstLayer_ = layer.get();
    }
    if (bytes_.ahead(kUtf8Mark.size()).starts_with(kUtf8Mark)) bytes_.skip(kUtf8Mark.size());
}

std::size_t Input::readFile(std::span<char> into) {
    const std::size_t bytes = std::min<std::uint64_t>(into.size(), fileBytes_ - fileOffset_);
    if (bytes == 0) return 0;
    reportProgress(static_cast<double>(fileOffset_) / static_cast<double>(fileBytes_));
    file_.read(fileOffset_, {reinterpret_cast<std::uint8_t*>(into.data()), bytes});
    fileOffset_ += bytes;
    return bytes;
}

std::size_t Input::readLayer(Layer& layer, std::span<char> into) {
    if (watch_.stop.stop_requested()) throw Cancelled{};
    const std::size_t bytes = layer.read(into);
    layer.given += bytes;
    const std::uint64_t packed = firstLayer_->below.offset();
    if (layer.given >
        kUnpackedBytes.after(packed) + std::min(excusedBytes_, kExcusedBytes.after(packed)))
        fail(
            "it unpacks to over {} times its size, which is the limit; if it is meant to, unpack "
            "it first",
            kUnpackedBytes.perByte);
    return bytes;
}

void Input::reportProgress(double share) const {
    if (watch_.stop.stop_requested()) throw Cancelled{};
    if (watch_.progress) watch_.progress(share);
}

std::optional<Input::Line> Input::nextLine() {
    std::string_view text = bytes_.ahead(1);
    if (text.empty()) return std::nullopt;
    position_ = {"line", ++lines_};
    const auto endsLine = [](char letter) { return letter == '\n' || letter == '\r'; };
    std::size_t length = 0;
    do {
        length = std::find_if(text.begin() + length, text.end(), endsLine) - text.begin();
        if (length > kMaxRecordBytes) failAtLimit("the line", "{} MiB", kMaxRecordBytes >> 20);
        text = bytes_.ahead(length + 2);
    } while (length < text.size() && !endsLine(text[length]));
    const std::string_view rest = text.substr(length);
    const std::string_view end = rest.substr(0, rest.starts_with("\r\n") ? 2 : 1);
    bytes_.skip(length + end.size());
    return Line{text.substr(0, length), end, lines_};
}

}  // namespace tidemark::server::importing
