// What the functions of each allocator do, by their names.
#pragma once

#include <optional>
#include <string_view>

#include "client/rings/hook_channel.hpp"

namespace tidemark::server {

// For the C library's functions and C++'s operators, which any allocator may bring.
std::optional<client::CallShape> standardShapeOf(std::string_view symbol);

// `stem` is the function's name without its prefix, such as je_, mi_ or tc_.
std::optional<client::CallShape> shapeOf(client::AllocatorFamily family, std::string_view stem);

bool isNewOrDelete(std::string_view symbol);

}  // namespace tidemark::server
