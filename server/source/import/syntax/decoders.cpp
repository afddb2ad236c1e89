#include "server/source/import/syntax/decoders.hpp"

#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include <cerrno>

namespace tidemark::server::importing {
namespace {

class Gzip final : public Decoder {
public:
    Gzip() {
        constexpr int kWithGzipHeader = 16;
        if (inflateInit2(&stream_, MAX_WBITS + kWithGzipHeader) != Z_OK) throw std::bad_alloc();
    }
    ~Gzip() override { inflateEnd(&stream_); }

    std::string_view name() const override { return "gzip"; }
    bool isWhole() const override { return ended_; }

    bool decode(std::string_view& from, std::span<char>& into) override {
        if (ended_ && from.empty()) return true;
        if (ended_) inflateReset(&stream_);  // files may be joined
        stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(from.data()));
        stream_.avail_in = static_cast<uInt>(from.size());
        stream_.next_out = reinterpret_cast<Bytef*>(into.data());
        stream_.avail_out = static_cast<uInt>(into.size());
        const int result = inflate(&stream_, Z_NO_FLUSH);
        from.remove_prefix(from.size() - stream_.avail_in);
        into = into.last(stream_.avail_out);
        ended_ = result == Z_STREAM_END;
        return ended_ || result == Z_OK || result == Z_BUF_ERROR;
    }

private:
    z_stream stream_{};
    bool ended_ = false;
};

class Zstd final : public Decoder {
public:
    std::string_view name() const override { return "zstd"; }
    bool isWhole() const override { return ended_; }

    bool decode(std::string_view& from, std::span<char>& into) override {
        if (ended_ && from.empty()) return true;
        ZSTD_inBuffer in{from.data(), from.size(), 0};
        ZSTD_outBuffer out{into.data(), into.size(), 0};
        const std::size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
        from.remove_prefix(in.pos);
        into = into.subspan(out.pos);
        ended_ = result == 0;
        return ZSTD_isError(result) == 0;
    }

private:
    std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
    bool ended_ = false;
};

class Utf16 final : public Decoder {
public:
    ~Utf16() override { iconv_close(converter_); }

    std::string_view name() const override { return "UTF-16"; }
    bool isWhole() const override { return true; }

    bool decode(std::string_view& from, std::span<char>& into) override {
        if (from.empty()) return true;
        char* in = const_cast<char*>(from.data());
        char* out = into.data();
        std::size_t inLeft = from.size();
        std::size_t outLeft = into.size();
        const bool stopped = iconv(converter_, &in, &inLeft, &out, &outLeft) == ~std::size_t{0};
        from = {in, inLeft};
        into = {out, outLeft};
        return !stopped || errno == E2BIG || errno == EINVAL;
    }

private:
    iconv_t converter_ = iconv_open("UTF-8", "UTF-16");
};

}  // namespace

std::unique_ptr<Decoder> Decoder::forStart(std::string_view start) {
    if (start.starts_with("\x1f\x8b")) return std::make_unique<Gzip>();
    if (start.starts_with("\x28\xb5\x2f\xfd")) return std::make_unique<Zstd>();
    if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
        return std::make_unique<Utf16>();
    return nullptr;
}

}  // namespace tidemark::server::importing
