// How figures read, the same in the report and in the viewer.
#pragma once

#include <string_view>

#include "protocol/records.hpp"

namespace tidemark::server {

using protocol::Time;

std::string formatBytes(std::uint64_t bytes);  // "512 B", "1.50 MiB"
std::string formatCount(std::uint64_t count);  // "1,234,567"
std::string formatDuration(Time duration);     // "850 ns", "12.4 ms", "3 min 20 s"
std::string formatPlace(std::int32_t device);  // "host", "device 0"
// A time or a duration on a capture's own clock: "12.4 ms", "1.20 G instr."
std::string formatTime(Time time, protocol::TimeUnit unit);
// "1 block", "1,200 blocks"
std::string formatCount(std::uint64_t count, std::string_view noun);
std::string formatShare(std::uint64_t part, std::uint64_t whole);  // "42%", "<1%"
std::string formatByteChange(std::int64_t bytes);                  // "+1.50 MiB", "-12 B", "0 B"
std::string formatCountChange(std::int64_t count);                 // "+1,200"
// "~1.50 MiB"
std::string markedIf(bool estimate, const std::string& figure);

std::string_view nameOf(protocol::TimeUnit unit);       // "ns", "instructions"
std::string_view describe(protocol::AnomalyKind kind);  // "unmatched free"

}  // namespace tidemark::server
