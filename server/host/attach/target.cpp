#include "server/host/attach/target.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <algorithm>
#include <fstream>
#include <ranges>

#include "client/collector/procfs.hpp"
#include "server/host/hooks/binary_contents.hpp"
#include "server/host/hooks/mapped_file.hpp"
#include "server/host/scan/loaded_binaries.hpp"
#include "server/host/scan/scan_failure.hpp"

namespace tidemark::server {
namespace {

// The first thread may have ended before the others, and /proc then shows no memory under it.
std::uint32_t livingThreadOf(std::uint32_t pid) {
    const std::uint32_t thread = client::procfs::resident(pid).thread;
    return thread != 0 ? thread : pid;
}

File openMemoryOf(std::uint32_t pid) {
    const std::string path = fmt::format("/proc/{}/task/{}/mem", pid, livingThreadOf(pid));
    File memory(open(path.c_str(), O_RDWR | O_CLOEXEC), path);
    if (!memory.isOpen()) throwSystemError("open", path);
    return memory;
}

std::uint64_t programHeadersOf(std::uint32_t thread) {
    std::ifstream vector(fmt::format("/proc/{}/auxv", thread), std::ios::binary);
    for (Elf64_auxv_t entry{}; vector.read(reinterpret_cast<char*>(&entry), sizeof entry);)
        if (entry.a_type == AT_PHDR) return entry.a_un.a_val;
    return 0;
}

// To look into any other file could make the process read it from disk.
bool beginsMappingWithCode(std::span<const MemoryArea> areas) {
    const MemoryArea& first = areas.front();
    if (first.inode == 0 || first.fileOffset != 0 || !first.isReadable || first.isShared ||
        first.isDevice)
        return false;
    return std::ranges::any_of(
        areas.first(std::min<std::size_t>(4, areas.size())),
        [&](const MemoryArea& area) { return area.inode == first.inode && area.isExecutable; });
}

}  // namespace

TargetBinary::TargetBinary(LoadedBinary loaded, std::unique_ptr<ElfFile> file)
    : LoadedBinary(std::move(loaded)),
      file_(file && file->buildId() == module.buildId ? std::move(file) : nullptr) {}

std::string_view TargetBinary::name() const { return fileNameOf(*this); }

std::uint64_t TargetBinary::addressOf(std::string_view symbol) const {
    const std::optional<std::uint64_t> value = file_ ? exportedValue(*file_, symbol) : std::nullopt;
    return value ? bias + *value : 0;
}

UnwindRules TargetBinary::unwindRulesAt(std::uint64_t address) const {
    Dwarf_Frame* rules = nullptr;
    if (!unwindTable_ && file_) unwindTable_.reset(dwarf_getcfi_elf(file_->elf()));
    dwarf_cfi_addrframe(unwindTable_.get(), address - bias, &rules);
    return {rules, &std::free};
}

const std::vector<HookPlan>& TargetBinary::allocators() const {
    if (!allocators_)
        allocators_ = file_ ? plansFor(PlanKind::Allocators, *file_, module.path)
                            : std::make_shared<std::vector<HookPlan>>();
    return *allocators_;
}

bool TargetBinary::definesMalloc() const {
    if (!definesMalloc_) definesMalloc_ = addressOf("malloc") != 0;
    return *definesMalloc_;
}

Target::Target(std::uint32_t pid) : pid_(pid), memory_(openMemoryOf(pid)) {}

// While the program runs, an address with nothing at it gives an error.
bool Target::isGone() const {
    char byte = 0;
    return pread(memory_.descriptor(), &byte, 1, 0) == 0;
}

bool Target::read(std::uint64_t address, void* into, std::size_t bytes) const {
    return pread(memory_.descriptor(), into, bytes, static_cast<off_t>(address)) ==
           static_cast<ssize_t>(bytes);
}

bool Target::write(std::uint64_t address, const void* from, std::size_t bytes) const {
    return pwrite(memory_.descriptor(), from, bytes, static_cast<off_t>(address)) ==
           static_cast<ssize_t>(bytes);
}

std::string Target::readText(std::uint64_t address) const {
    std::array<char, 1024> text{};
    pread(memory_.descriptor(), text.data(), text.size() - 1, static_cast<off_t>(address));
    return text.data();
}

void Target::refresh() {
    const std::uint32_t thread = livingThreadOf(pid_);
    ProcessMemory layout(pid_, thread);
    layout.listAreas(ProcessMemory::Detail::AddressesOnly);
    if (isGone()) throw ScanFailure("it has ended, or has become another program");
    layout_.emplace(std::move(layout));
    programHeaders_ = programHeadersOf(thread);
    binaries_.clear();
    for (std::span areas(layout_->areas()); !areas.empty(); areas = areas.subspan(1)) {
        const MemoryArea& area = areas.front();
        if (!beginsMappingWithCode(areas) ||
            (!binaries_.empty() && area.span.begin < binaries_.back()->end))
            continue;
        const std::pair key(area.span.begin, area.inode);
        if (!loaded_.contains(key))
            if (std::optional<LoadedBinary> found = binaryStartingAt(*layout_, area))
                loaded_.try_emplace(key, std::move(*found),
                                    openMappedFile(thread, {area.span, area.name}));
        if (loaded_.contains(key)) binaries_.push_back(&loaded_.at(key));
    }
    std::erase_if(loaded_,
                  [&](const auto& known) { return binaryAt(known.second.begin) != &known.second; });
}

const TargetBinary* Target::binaryAt(std::uint64_t address) const {
    const auto binary = std::ranges::upper_bound(binaries_, address, {}, &TargetBinary::end);
    return binary != binaries_.end() && (*binary)->begin <= address ? *binary : nullptr;
}

// Of several, the one that was loaded first lies highest.
const TargetBinary* Target::binaryNamed(std::string_view startOfName) const {
    const auto found = std::find_if(binaries_.rbegin(), binaries_.rend(), [&](const auto* binary) {
        return binary->name().starts_with(startOfName);
    });
    return found != binaries_.rend() ? *found : nullptr;
}

bool Target::isExecutable(const TargetBinary& binary) const {
    return binary.span().contains(programHeaders_);
}

}  // namespace tidemark::server
