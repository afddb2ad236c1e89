// The life of recording in a process into which `tidemark attach` has loaded this library. There
// the loader binds nothing to the library's hooks, so every call comes by a jump that the command
// writes. See rings/attachment.hpp.
#pragma once

#include "client/rings/attachment.hpp"
#include "client/stacks/elf_image.hpp"

namespace tidemark::client {

// False if the library was preloaded.
bool isAttachedCopy();

// For the constructor of such a copy. It does all that takes the loader's lock.
void prepareForAttaching();

// Null if the library was preloaded.
PatchJournal* patchJournal();

// The C library's calls to its own mmap reach a jump, though never a preloaded hook. This is that
// library in an attached copy, and else empty.
extern constinit AddressRange redirectedLibc;

}  // namespace tidemark::client
