#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "protocol/protocol.hpp"

namespace tidemark::test {

// A folder of the test's own, which also takes the adverts and the spool.
class Sandbox {
public:
    Sandbox();
    Sandbox(const Sandbox&) = delete;
    ~Sandbox();

    std::string operator/(const std::string& name) const { return folder_ / name; }
    // Returns its path.
    std::string write(const std::string& name, protocol::ByteView contents) const;
    // Those that lie directly in it, sorted.
    std::vector<std::string> files() const;

private:
    std::filesystem::path folder_;
};

protocol::Bytes readBytes(const std::string& path);

// What a shell command prints. Throws if it fails.
std::string outputOf(const std::string& command);

// False if `condition` does not come true in a long time.
bool eventually(const std::function<bool()>& condition);

}  // namespace tidemark::test
