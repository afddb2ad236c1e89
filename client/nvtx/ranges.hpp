// NVTX's ranges and thread names, in the client's terms.
#pragma once

#include <cstdint>
#include <string>

namespace tidemark::client::nvtx {

using Domain = const std::string*;  // null for the default one

void prepareRanges();

// Each returns the range's depth in its domain, from 0, or -1 if there is none to end.
int push(Domain domain, std::string name);
int pop(Domain domain);

// These may overlap, and may end on another thread.
std::uint64_t startRange(std::string name);
void endRange(std::uint64_t id);

// Only a thread can name itself, so a name for another waits for that one's next NVTX call.
void nameThread(std::uint32_t systemId, std::string name);
void takeWaitingName();

}  // namespace tidemark::client::nvtx
