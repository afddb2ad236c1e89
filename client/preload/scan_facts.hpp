// Keeps this process's ScanFacts up to date.
#pragma once

#include "client/rings/scan_facts.hpp"
#include "client/stacks/elf_image.hpp"

namespace tidemark::client {

extern constinit ScanFacts scanFacts;

// While a thread is in realloc, the block's contents may lie in a new block that is not recorded
// yet. The scanner waits until this is null.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const void* volatile resizedBlock;

// For a constructor, since it calls the dynamic loader.
void gatherScanFacts();

// Also for what that allocator has mapped so far.
void noteFamilyOfMalloc(AllocatorFamily family);
void noteAllocatorMapped(AddressRange range, AllocatorFamily family);
void noteAllocatorUnmapped(AddressRange range, AllocatorFamily family);

}  // namespace tidemark::client
