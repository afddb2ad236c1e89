// Gives the names that the source code has for the places where a process keeps pointers. It works
// from a description of the process, which may have ended meanwhile.
#pragma once

#include <array>
#include <memory>

#include "server/source/symbols/binary_cache.hpp"

namespace tidemark::server {

struct LoadedBinary {
    protocol::ModuleDef module;  // without an id
    std::uint64_t bias = 0;      // an address in the process, less this, is one in the ELF file
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    // Its thread-local variables start this far below each thread's thread pointer, and take up
    // `tlsBytes`. Both are 0 if it has none there.
    std::uint64_t tlsOffset = 0;
    std::uint64_t tlsBytes = 0;
};

struct StoppedThread {
    std::uint32_t id = 0;
    std::array<std::uint64_t, 17> registers{};  // in DWARF's order; the last is the instruction
    bool hasMadeCall = false;                   // then the instruction is a return address
    std::uint64_t threadPointer = 0;
    // A copy of the stack from `stackAddress` up, for unwinding. It may stop short of the top.
    std::uint64_t stackAddress = 0;
    protocol::Bytes stack;
};

struct ProcessImage {
    protocol::Process process;
    std::vector<LoadedBinary> binaries;  // by address
    std::vector<StoppedThread> threads;
};

// Where a pointer was found outside the heap.
struct RootPlace {
    enum class Kind : std::uint8_t { Global, ThreadLocal, Stack, Register };

    Kind kind = Kind::Global;
    std::uint32_t thread = 0;   // an index into ProcessImage::threads, unless it is Global
    std::uint64_t address = 0;  // for a Register, its number
};

// Stands for a class or a struct. 0 is none.
using TypeHandle = std::uint32_t;

struct PointerName {
    // Whole expressions, the outermost first: {"config", "config.limits", "config.limits.names"}.
    // It stops at an array and at a class of the standard library, whose insides mean nothing to
    // the user. It is empty if nothing names the place.
    std::vector<std::string> path;
    // For a root only, and never empty there: "a global variable of app", "a local variable of
    // main", "the stack of thread 4711".
    std::string where;
    // If the last of `path` is a plain or smart pointer to one object of the user's: its type.
    TypeHandle target = 0;

    bool operator==(const PointerName&) const = default;
};

// For one thread at a time, the one that may use `binaries`.
class VariableNames {
public:
    // Both outlive it. Nothing is read before a question needs it.
    VariableNames(const ProcessImage& image, BinaryCache& binaries);
    ~VariableNames();

    PointerName ofRoot(const RootPlace& place);
    // The member at `offset` in the object of type `type` that the expression `pointer` points to,
    // as in {"server->cache"}. `vtable` is the object's first word, or 0 if that is not known; it
    // may tell of a derived class.
    PointerName ofMember(const std::string& pointer, TypeHandle type, std::uint64_t vtable,
                         std::uint64_t offset);
    // The class of an object whose first word is `vtable`. Empty if that is no known vtable.
    std::string classOf(std::uint64_t vtable);

private:
    class Reader;
    std::unique_ptr<Reader> reader_;
};

}  // namespace tidemark::server
