// Why a scan could not be made.
#pragma once

#include <functional>

#include "server/base/error.hpp"

namespace tidemark::server {

// Its message is a protocol::ScanInfo::failure.
struct ScanFailure : Error {
    using Error::Error;
};

// Called now and then with the share of the work that is done. It may throw a ScanFailure.
using ScanProgress = std::function<void(double done)>;

}  // namespace tidemark::server
