// Names the addresses of a process that has ended, from its /proc/PID/maps and the binaries that
// those name. The maps have no build ids, so other signs must show that a binary is the one that
// ran.
#pragma once

#include <map>
#include <memory>

#include "server/source/import/builder/capture_builder.hpp"

namespace tidemark::server {
class Binary;
}

namespace tidemark::server::importing {

class MappedCode {
public:
    // A binary that was changed after `writtenUnixNs` is not used.
    MappedCode(CaptureBuilder& builder, std::int64_t writtenUnixNs);
    ~MappedCode();

    // Any line that is not the mapping of a file is passed over.
    void addLine(std::string_view line);
    // The first file that is mapped; empty if there is none.
    const std::string& program() const { return program_; }

    struct Code {
        Frame frame;
        std::string_view path;
        std::string function;  // the one that any others were inlined into
    };
    const Code& at(std::uint64_t address);

private:
    struct Mapping {
        std::uint64_t end = 0;
        std::uint64_t fileOffset = 0;
        std::uint64_t inode = 0;
        std::string path;
        bool isOpened = false;
        Binary* binary = nullptr;    // null if the one that ran is not here
        std::uint64_t loadBias = 0;  // an address in the binary, less its offset in the file
    };

    void open(Mapping& mapping, std::uint64_t start);
    std::string_view tryToOpen(Mapping& mapping, std::uint64_t start);

    CaptureBuilder& builder_;
    std::int64_t writtenUnixNs_;
    std::string program_;
    std::map<std::uint64_t, Mapping> mappings_;  // of code, by their starts
    std::map<std::string, std::unique_ptr<Binary>> binaries_;
    std::unordered_map<std::uint64_t, Code> known_;
};

}  // namespace tidemark::server::importing
