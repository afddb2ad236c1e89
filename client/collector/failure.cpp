#include "client/collector/failure.hpp"

#include <new>
#include <system_error>

namespace tidemark::client {

const char* explainFailure(const std::exception& failure) {
    const auto* const ofCall = dynamic_cast<const std::system_error*>(&failure);
    if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr ||
        (ofCall != nullptr && ofCall->code() == std::errc::not_enough_memory))
        return "the collector has run out of memory or address space; see ulimit -v";
    if (ofCall != nullptr && ofCall->code() == std::errc::resource_unavailable_try_again)
        return "the collector cannot start another thread; see ulimit -v and ulimit -u";
    return failure.what();
}

}  // namespace tidemark::client
