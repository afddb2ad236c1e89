// Undoes the compression and the text encoding of an imported file.
#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace tidemark::server::importing {

// Undoes one layer of a file: its compression, or its UTF-16.
class Decoder {
public:
    // Nothing if `start`, a file's first four bytes or more, shows no such layer.
    static std::unique_ptr<Decoder> forStart(std::string_view start);

    virtual ~Decoder() = default;

    virtual std::string_view name() const = 0;
    // Advances both past what it used. Returns false if `from` is damaged.
    virtual bool decode(std::string_view& from, std::span<char>& into) = 0;
    // Whether the data may end here.
    virtual bool isWhole() const = 0;
};

}  // namespace tidemark::server::importing
