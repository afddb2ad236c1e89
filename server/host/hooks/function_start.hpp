// Moves the first instructions of an x86-64 function, to make room for a jump to its hook.
#pragma once

#include <optional>

#include "protocol/protocol.hpp"

namespace tidemark::server {

inline constexpr std::size_t kJumpBytes = 5;

// Machine code for a known address.
class CodeWriter {
public:
    explicit CodeWriter(std::uint64_t address) : address_(address) {}

    std::uint64_t here() const { return address_ + bytes_.size(); }
    const protocol::Bytes& bytes() const { return bytes_; }

    void add(protocol::ByteView bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }
    void add(std::initializer_list<std::uint8_t> bytes) { add(protocol::ByteView(bytes)); }
    template <class T>
    void addValue(const T& value) {
        add({reinterpret_cast<const std::uint8_t*>(&value), sizeof value});
    }
    // The 32-bit distance to `target` from the end of an instruction that has `after` more bytes.
    // Throws Error if it is too far.
    void addDistance(std::uint64_t target, std::size_t after = 0);
    void addJump(std::uint64_t target);
    void alignTo(std::size_t step);

private:
    std::uint64_t address_;
    protocol::Bytes bytes_;
};

// The whole instructions that the jump replaces. They follow the endbr64, if there is one.
struct FunctionStart {
    std::uint64_t address = 0;
    protocol::Bytes bytes;
    bool endsInCall = false;  // it cannot be moved in a process that has a shadow stack
};

// `code` begins with the function at `address`, which has `size` bytes. Nothing if the function is
// too short, jumps into its own start, or begins with what cannot be moved.
std::optional<FunctionStart> findMovableStart(std::uint64_t address, protocol::ByteView code,
                                              std::size_t size);

// If the function does nothing but jump, where to.
std::optional<std::uint64_t> soleJumpOf(std::uint64_t address, protocol::ByteView code);

// Adds code that does what the function did, if its binary lies `bias` higher, and returns the
// address at which to call it. Throws Error.
std::uint64_t addMovedStart(CodeWriter& writer, const FunctionStart& start, std::uint64_t bias);

}  // namespace tidemark::server
