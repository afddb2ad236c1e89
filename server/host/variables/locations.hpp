// Works out DWARF location expressions, which say where a variable or a saved register is.
#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <span>

#include "server/host/variables/variable_names.hpp"

namespace tidemark::server {

inline constexpr std::uint64_t kPointerBytes = 8;
inline constexpr std::size_t kRegisterCount = std::tuple_size_v<decltype(StoppedThread::registers)>;

struct Location {
    enum class Kind : std::uint8_t {
        Unknown,
        Memory,    // `number` is the address, which may be one from kThreadLocalBase on
        Register,  // `number` is that of the register
        Value,     // it is stored nowhere, and `number` is its value
    };

    Kind kind = Kind::Unknown;
    std::uint64_t number = 0;

    bool operator==(const Location&) const = default;
};

// An optimiser may keep the members of one variable in different places.
struct Piece {
    Location location;
    std::uint64_t offset = 0;  // in the variable
    std::uint64_t bytes = 0;   // 0 if it is the whole variable
};

// What an expression may refer to. That of a global variable needs none of it.
struct FrameState {
    const StoppedThread* thread = nullptr;
    std::array<std::optional<std::uint64_t>, kRegisterCount> registers;
    std::optional<std::uint64_t> frameAddress;  // DWARF's canonical one, where the frame ends
    std::optional<std::uint64_t> frameBase;

    std::optional<std::uint64_t> stackWord(std::uint64_t address) const;
    // What is stored at `location`.
    std::optional<std::uint64_t> read(const Location& location) const;
};

// `attribute` is the one that the operations come from, if any.
Location evaluateLocation(std::span<const Dwarf_Op> operations, const FrameState& frame,
                          Dwarf_Attribute* attribute = nullptr);

// Where an attribute puts its entry while `instruction` runs, which is an address in the ELF file.
std::vector<Piece> piecesOf(Dwarf_Die entry, unsigned attribute, std::uint64_t instruction,
                            const FrameState& frame);

}  // namespace tidemark::server
