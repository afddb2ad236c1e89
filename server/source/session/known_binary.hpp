// What this machine had of a module's binary when a capture was indexed. If it has more later, the
// stored index is stale.
#pragma once

#include "protocol/records.hpp"
#include "server/model/archive.hpp"

namespace tidemark::server {

class KnownBinary {
public:
    KnownBinary() = default;
    // Looks for the binary.
    KnownBinary(protocol::ModuleDef module, const protocol::Process& process);

    // Looks for it again.
    bool isOutdated(const protocol::Process& process) const;
    void transfer(Archive& archive);

private:
    enum class Holds : std::uint8_t { Nothing, Names, Lines };

    protocol::ModuleDef module_;
    Holds holds_ = Holds::Nothing;
    std::string problem_;
};

}  // namespace tidemark::server
