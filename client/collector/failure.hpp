// Words for an exception in a process that collects, which name the limit to raise if there is one.
#pragma once

#include <exception>

namespace tidemark::client {

// It allocates nothing. The text is valid for as long as `failure` is.
const char* explainFailure(const std::exception& failure);

}  // namespace tidemark::client
