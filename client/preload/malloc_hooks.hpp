// What other hooks need from those of the malloc family.
#pragma once

namespace tidemark::client {

// For a block that was allocated on Tidemark's behalf and was not recorded.
void ignoreNextFreeOf(const void* block);

}  // namespace tidemark::client
