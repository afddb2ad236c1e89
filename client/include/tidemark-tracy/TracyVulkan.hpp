// For programs that have Tracy's inner folder on their include path.
#include "tracy/TracyVulkan.hpp"
