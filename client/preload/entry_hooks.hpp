// The handlers that the hooked functions of an allocator jump to; see rings/hook_channel.hpp.
#pragma once

#include "client/rings/hook_channel.hpp"

namespace tidemark::client {

// Their addresses, by CallKind.
std::array<std::uint64_t, kHandledCallKinds> entryHandlers();

}  // namespace tidemark::client
