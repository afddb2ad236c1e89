// Zero-filled memory for large tables. A table is absent from a forked child, and is in huge pages
// once it is large: in a virtual machine, a TLB miss costs more than the look-up.
#pragma once

#include <cstddef>

namespace tidemark::client {

// `table` is null at first. Returns null if the kernel refuses.
void* growTable(void* table, std::size_t bytes, std::size_t newBytes);
void unmapTable(void* table, std::size_t bytes);

}  // namespace tidemark::client
