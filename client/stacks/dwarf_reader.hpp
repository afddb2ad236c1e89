// Decodes DWARF's number formats from a range of memory.
#pragma once

#include <cstdint>

#include "client/stacks/elf_image.hpp"
#include "client/stacks/peek.hpp"

namespace tidemark::client {

// Failure is sticky: from then on the reader is empty, and all that it reads is 0.
class DwarfReader {
public:
    DwarfReader() = default;
    DwarfReader(std::uintptr_t begin, std::uintptr_t end) : at_(begin), end_(end) {
        if (begin > end) fail();
    }
    // Reads from `address` to the end of its segment.
    DwarfReader(const ElfImage& image, std::uintptr_t address)
        : DwarfReader(address, image.segmentAt(address).end) {}

    bool ok() const { return ok_; }
    bool empty() const { return at_ == end_; }
    std::uintptr_t position() const { return at_; }
    std::uintptr_t size() const { return end_ - at_; }

    void fail() {
        ok_ = false;
        at_ = end_;
    }

    // Splits off the next `bytes`.
    DwarfReader take(std::uint64_t bytes) {
        if (bytes > size()) fail();
        if (!ok_) return *this;
        at_ += bytes;
        return {at_ - bytes, at_};
    }

    template <class T>
    T fixed() {
        const DwarfReader bytes = take(sizeof(T));
        return ok_ ? peek<T>(bytes.at_) : T{};
    }
    std::uint8_t byte() { return fixed<std::uint8_t>(); }
    std::uint64_t unsignedLeb() { return leb(false); }
    std::int64_t signedLeb() { return static_cast<std::int64_t>(leb(true)); }

    // A number in the format that the low half of a DW_EH_PE encoding names.
    std::uint64_t number(std::uint8_t encoding) {
        switch (encoding & 0x0f) {
            case 0x0:
            case 0x4:
            case 0xc: return fixed<std::uint64_t>();
            case 0x1: return unsignedLeb();
            case 0x2: return fixed<std::uint16_t>();
            case 0x3: return fixed<std::uint32_t>();
            case 0x9: return signedLeb();
            case 0xa: return fixed<std::int16_t>();
            case 0xb: return fixed<std::int32_t>();
            default: fail(); return 0;
        }
    }

    // An absolute address, or one that is relative to where it is stored.
    std::uintptr_t pointer(std::uint8_t encoding) {
        constexpr unsigned kRelative = 0x10;
        const unsigned base = encoding & 0xf0;
        if (base > kRelative) fail();
        const std::uintptr_t origin = base == kRelative ? at_ : 0;
        return origin + number(encoding);
    }

private:
    std::uint64_t leb(bool isSigned) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint64_t next = byte();
            value |= (next & 0x7f) << shift;
            if ((next & 0x80) != 0) continue;
            const bool negative = isSigned && (next & 0x40) != 0;
            return negative ? value | (~std::uint64_t{0x7f} << shift) : value;
        }
        fail();
        return 0;
    }

    std::uintptr_t at_ = 0;
    std::uintptr_t end_ = 0;
    bool ok_ = true;
};

}  // namespace tidemark::client
