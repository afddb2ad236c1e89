// Tells the collector which pages are in use, just before the program gives them up. The collector
// looks at pages only now and then, and would miss those of a mapping that lives for a moment.
#pragma once

#include "client/stacks/modules.hpp"

namespace tidemark::client {

void reportPagesBeforeTheyGo(AddressRange range);

}  // namespace tidemark::client
