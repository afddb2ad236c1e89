// A file that is written in one go: an export, an import, a saved capture or a picture. Where it
// may go is decided in client/files/destination.hpp.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "server/base/file.hpp"

namespace tidemark::client {
class Destination;
}

namespace tidemark::server {

using Paths = std::vector<std::filesystem::path>;

// Throws Error if `target` is one of `inputs`, under whatever name.
void checkIsNotInput(const std::filesystem::path& target, const Paths& inputs);

// Whether `target` is "-", a pipe or a device. Writing one may block, and leaves nothing to clean
// up.
bool isStream(const std::filesystem::path& target);

// Opens and locks a capture, so that symbols can be appended. Throws Error.
File openToAppend(const std::filesystem::path& capture);

// The new file takes the place of `target` only on commit(). Until then it lies beside it under
// another name, and is removed if it is given up. All methods throw Error.
class OutputFile {
public:
    enum class Kind { Capture, Export, Picture };

    // Whether an open file may be replaced, although client/files/file_kind.hpp does not know it.
    using KindTest = std::function<bool(int file)>;

    // "-" is standard output. The file may replace none of its `sources`, and is open to those who
    // may use them all. A capture, or a file with no sources, is for its owner alone.
    OutputFile(const std::filesystem::path& target, Kind kind, const Paths& sources = {},
               KindTest isAlsoOfKind = nullptr);
    ~OutputFile();

    // Either append, which a stream gets at once, or use the file, which it gets on commit().
    void append(protocol::ByteView bytes);
    File& file();
    // A full disk shows here at the latest.
    void sync();
    void commit();

private:
    std::string name_;
    mode_t mode_ = 0;
    std::optional<gid_t> group_;  // that the mode is meant for
    KindTest isAlsoOfKind_;
    std::unique_ptr<client::Destination> place_;
    std::optional<File> stream_;
    std::optional<File> file_;
    std::uint64_t appended_ = 0;
    bool isWrittenInPlace_ = false;  // and not yet whole
};

}  // namespace tidemark::server
