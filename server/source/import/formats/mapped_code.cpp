#include "server/source/import/formats/mapped_code.hpp"

#include <fmt/core.h>
#include <gelf.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "server/source/import/syntax/words.hpp"
#include "server/source/symbols/binary.hpp"
#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server::importing {
namespace {

// The segment of code that a mapping of these bytes of the file was made for.
std::optional<GElf_Phdr> codeSegmentAt(const ElfFile& file, std::uint64_t offset,
                                       std::uint64_t bytes) {
    constexpr std::uint64_t kLargestPage = 65536;
    GElf_Phdr segment{};
    for (int index = 0; gelf_getphdr(file.elf(), index, &segment) != nullptr; ++index) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
            offset + kLargestPage > segment.p_offset && offset + bytes > segment.p_offset &&
            offset + bytes < segment.p_offset + segment.p_filesz + kLargestPage)
            return segment;
    }
    return std::nullopt;
}

}  // namespace

MappedCode::MappedCode(CaptureBuilder& builder, std::int64_t writtenUnixNs)
    : builder_(builder), writtenUnixNs_(writtenUnixNs) {}

MappedCode::~MappedCode() = default;

// "55d0c000-55d0d000 r-xp 00001000 fe:00 10953255    /usr/bin/app"
void MappedCode::addLine(std::string_view line) {
    const std::string_view range = takeWord(line);
    const std::string_view access = takeWord(line);
    const std::size_t dash = range.find('-');
    const auto start = digitsValue(range.substr(0, dash), 16);
    const auto end = digitsValue(range.substr(dash + 1), 16);
    const auto offset = digitsValue(takeWord(line), 16);
    takeWord(line);  // the device
    const auto inode = digitsValue(takeWord(line));
    if (!start || !end || !offset || !inode || *end <= *start || !line.starts_with('/')) return;
    if (program_.empty()) program_ = line;
    if (access.find('x') != access.npos)
        mappings_.try_emplace(*start, Mapping{*end, *offset, *inode, std::string(line)});
}

// Returns why not, or nothing.
std::string_view MappedCode::tryToOpen(Mapping& mapping, std::uint64_t start) {
    const std::unique_ptr<ElfFile> file = ElfFile::open(mapping.path);
    if (!file) return "is not on this machine";
    if (file->modifiedUnixNs() > writtenUnixNs_) return "was changed after the profile was written";
    const auto segment = codeSegmentAt(*file, mapping.fileOffset, mapping.end - start);
    if (!segment) return "is not the build that was profiled";
    if (struct stat status{};
        stat(mapping.path.c_str(), &status) == 0 && status.st_ino != mapping.inode)
        builder_.count(
            "Binaries that are other files than the profiled ones, and give wrong names unless "
            "they are copies");

    std::unique_ptr<Binary>& binary = binaries_[mapping.path];
    if (!binary) {
        utsname machine{};
        uname(&machine);
        binary = std::make_unique<Binary>(
            protocol::ModuleDef{0, mapping.path, file->buildId()},
            protocol::Process{.host = machine.nodename, .startUnixNs = writtenUnixNs_},
            kSystemDebugRoot);
        if (!binary->problem().empty()) builder_.stacks().addProblem(binary->problem());
    }
    mapping.binary = binary->found() ? binary.get() : nullptr;
    mapping.loadBias = segment->p_vaddr - segment->p_offset;
    return {};
}

void MappedCode::open(Mapping& mapping, std::uint64_t start) {
    mapping.isOpened = true;
    const std::string_view problem = tryToOpen(mapping, start);
    if (!problem.empty())
        builder_.stacks().addProblem(
            fmt::format("{} {}, so its frames have no names", mapping.path, problem));
}

const MappedCode::Code& MappedCode::at(std::uint64_t address) {
    const auto [entry, isNew] = known_.try_emplace(address);
    if (!isNew) return entry->second;
    StackTable& stacks = builder_.stacks();
    const auto after = mappings_.upper_bound(address);
    if (after == mappings_.begin() || std::prev(after)->second.end <= address)
        return entry->second = {stacks.native({}, 0, address)};
    auto& [start, mapping] = *std::prev(after);
    if (!mapping.isOpened) open(mapping, start);
    const std::uint64_t offset = address - start + mapping.fileOffset + mapping.loadBias;
    std::vector<protocol::Symbol> lines(1);
    if (mapping.binary != nullptr) lines = mapping.binary->framesAt(offset);
    return entry->second = {stacks.native(lines, stacks.module(mapping.path), offset), mapping.path,
                            lines.back().function};
}

}  // namespace tidemark::server::importing
