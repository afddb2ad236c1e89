#pragma once

#include "server/files/file.hpp"

namespace tidemark::server {

// Throws Error if writing `target` would replace `input`, under whatever name.
void checkIsNotInput(const std::filesystem::path& target, const File& input);

// A new file that takes the place of `target` only on commit(). Until then it lies beside it under
// another name, and is removed if it is given up. It is locked for as long as it is open.
class OutputFile {
public:
    // Throws Error if `target` could not be written.
    explicit OutputFile(const std::filesystem::path& target);
    ~OutputFile();

    File& file() { return file_; }
    // The file stays open.
    void commit();

private:
    std::filesystem::path target_;
    std::filesystem::path temporary_;
    File file_;
};

}  // namespace tidemark::server
