// For programs that include "Tracy.hpp" without its folder.
#include "tracy/Tracy.hpp"
