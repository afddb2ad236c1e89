#include "server/source/session/known_binary.hpp"

#include "server/source/symbols/binary.hpp"
#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server {

KnownBinary::KnownBinary(protocol::ModuleDef module, const protocol::Process& process)
    : module_(std::move(module)) {
    const Binary binary(module_, process, kSystemDebugRoot);
    if (binary.found()) holds_ = binary.hasDebugInfo() ? Holds::Lines : Holds::Names;
    problem_ = binary.problem();
}

bool KnownBinary::isOutdated(const protocol::Process& process) const {
    const KnownBinary now(module_, process);
    return now.holds_ > holds_ ||
           (!problem_.empty() && now.holds_ == holds_ && now.problem_ != problem_);
}

void KnownBinary::transfer(Archive& archive) {
    archive(module_.id, module_.path, module_.buildId, holds_, problem_);
}

}  // namespace tidemark::server
