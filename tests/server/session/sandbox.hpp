#pragma once

#include "protocol/protocol.hpp"
#include "support/child_process.hpp"

namespace tidemark::test {

// A folder of the test's own, which also takes this process's adverts and spool.
class Sandbox : public testing::ScratchFolder {
public:
    Sandbox();

    // Returns its path.
    std::string write(const std::string& name, protocol::ByteView contents) const;
    protocol::Bytes read(const std::string& name) const;
    // Those that lie directly in it, sorted.
    std::vector<std::string> files() const;
};

}  // namespace tidemark::test
