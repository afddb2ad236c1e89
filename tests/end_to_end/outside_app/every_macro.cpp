#include <tidemark/tidemark.hpp>

#include <string>

#include "every_macro.c"

namespace {

const bool kScopesRan = [](const std::string& zone, std::string_view owner) {
    TIDEMARK_ZONE(zone);
    TIDEMARK_ZONE("a second in one scope");
    TIDEMARK_OWNER(owner);
    return true;
}("zone", "owner");

}  // namespace
