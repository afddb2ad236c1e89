// A running process as `tidemark attach` sees it from outside: its memory and its binaries.
#pragma once

#include <map>
#include <utility>

#include "client/system/permits.hpp"
#include "server/host/hooks/hook_plan.hpp"
#include "server/host/scan/process_memory.hpp"
#include "server/host/variables/call_stack.hpp"

namespace tidemark::server {

// One of the process's binaries. Its addresses are those in the process.
class TargetBinary : public LoadedBinary {
public:
    TargetBinary(LoadedBinary loaded, std::unique_ptr<ElfFile> file);

    std::string_view name() const;
    AddressSpan span() const { return {begin, end}; }
    // Null if it cannot be read, or is no longer the file that was loaded.
    const ElfFile* file() const { return file_.get(); }
    // 0 if it exports no such symbol.
    std::uint64_t addressOf(std::string_view symbol) const;
    UnwindRules unwindRulesAt(std::uint64_t address) const;

    const std::vector<HookPlan>& allocators() const;
    bool definesMalloc() const;
    // True the first time only.
    bool takeFirstLook() const { return !std::exchange(wasLookedAt_, true); }

private:
    std::unique_ptr<ElfFile> file_;
    // These are found at their first use.
    mutable std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> unwindTable_{nullptr,
                                                                              dwarf_cfi_end};
    mutable Plans allocators_;
    mutable std::optional<bool> definesMalloc_;
    mutable bool wasLookedAt_ = false;
};

// It stays bound to the program that the process ran at first: after an exec, nothing can be read
// or written.
class Target {
public:
    // Throws SystemError if the process's memory cannot be opened.
    explicit Target(std::uint32_t pid);

    std::uint32_t pid() const { return pid_; }
    // Whether it has ended, or has become another program.
    bool isGone() const;
    // Only one `tidemark attach` has this lock on a process. Children of the caller share it.
    bool tryLock() { return memory_.tryLock(); }

    bool read(std::uint64_t address, void* into, std::size_t bytes) const;
    bool write(std::uint64_t address, const void* from, std::size_t bytes) const;
    // Zeros if it cannot be read.
    template <class T>
    T read(std::uint64_t address) const {
        T value{};
        return read(address, &value, sizeof value) ? value : T{};
    }
    template <class T>
    bool write(std::uint64_t address, const T& value) const {
        return write(address, &value, sizeof value);
    }
    std::string readText(std::uint64_t address) const;

    // Lists the areas and the binaries again. Throws ScanFailure.
    void refresh();
    const MemoryArea* areaAt(std::uint64_t address) const { return layout_->areaAt(address); }
    // By address. Each is valid until a refresh finds it unloaded.
    const std::vector<const TargetBinary*>& binaries() const { return binaries_; }
    // These are null if there is none.
    const TargetBinary* binaryAt(std::uint64_t address) const;
    const TargetBinary* binaryNamed(std::string_view startOfName) const;
    const TargetBinary* libc() const { return binaryNamed("libc.so."); }
    const TargetBinary* loader() const { return binaryNamed("ld-linux-x86-64.so"); }
    bool isExecutable(const TargetBinary& binary) const;

    // What its seccomp filters forbid, once that is known.
    client::Needs forbidden = 0;
    bool mayResumeWaits() const { return (forbidden & client::need::kRestart) == 0; }

private:
    std::uint32_t pid_;
    File memory_;
    std::optional<ProcessMemory> layout_;
    std::uint64_t programHeaders_ = 0;  // of the executable
    // By address and inode.
    std::map<std::pair<std::uint64_t, std::uint64_t>, TargetBinary> loaded_;
    std::vector<const TargetBinary*> binaries_;
};

}  // namespace tidemark::server
