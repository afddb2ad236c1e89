// Finds the stacks of one capture that another capture has only the inner frames of, because it was
// recorded with a lower limit.
#pragma once

#include <functional>

#include "server/query/overview.hpp"

namespace tidemark::server {

// What a frame's function is called in any build.
std::string portableFunction(const SourceFrame& frame);

// Links each cut stack of `shallow` to the stacks of `deep` that end in its frames. It passes one
// site for each stack, and enough pairs to connect all that belong together.
void linkCutStacks(const Capture& shallow, const Capture& deep, const std::stop_token& stop,
                   const std::function<void(SiteIndex ofShallow, SiteIndex ofDeep)>& link);

}  // namespace tidemark::server
