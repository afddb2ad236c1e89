// The collector looks at the pages of mappings every few milliseconds, and a quick program can have
// passed a peak or many steps by then. So at such moments a thread waits for a look, if the program
// has mapped memory since the last time. Only so many of these looks are made in a second.
#pragma once

#include "client/rings/region.hpp"
#include "client/stacks/modules.hpp"

namespace tidemark::client {

// Until the program has mapped some memory, there are no pages to look at.
bool hasMappedMemory();
void noteNewMapping(Region& region, std::uintptr_t start);
void noteUnmapping(AddressRange range);
bool hasNewMappings();

// It leaves out a new mapping in `leaving`, whose pages the caller reports by itself.
void lookAtNewMappings(AddressRange leaving = {});
// Without a limit on how often. All pages that are in use in `leaving` are found.
void lookAtPagesNow(AddressRange leaving);

}  // namespace tidemark::client
