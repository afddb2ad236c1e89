// What a check did not see. Each doubt fails the check, unless --allow-incomplete is given.
#pragma once

#include "server/output/report/check.hpp"
#include "server/output/report/question.hpp"

namespace tidemark::server {

// About the capture, and then about each limit that `result` keeps within.
std::vector<Doubt> doubtsOf(const Capture& capture, const CheckResult& result,
                            const ReportOptions& options);

// Takes the pools and the device that never had a block out of `words`, with a doubt for each.
std::vector<Doubt> removeUnrecorded(const Capture& capture, FilterWords& words);

}  // namespace tidemark::server
