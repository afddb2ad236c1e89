#include "client/files/file_kind.hpp"

#include <unistd.h>
#include <algorithm>

namespace tidemark::client {
namespace {

using namespace std::string_view_literals;

constexpr std::array kExportStarts{
    R"({"type":"process","format":)"sv,
    "timestamp_ms,event,size_bytes,source\n"sv,
    "timestamp_ms,event,size_bytes,source,process,pid,process_name\n"sv,
    "Name,Count,Total_us,Average_us,Min_us,Max_us,Memory_Allocated,"sv,
    "event,time_ns,duration_ns,id,address,size,"sv,
    "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\","sv,
};

std::string_view readStart(int file, ProbeBuffer& buffer) {
    const ssize_t bytes = pread(file, buffer.data(), buffer.size(), 0);
    return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(bytes, 0))};
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

// The magic is followed by a small version number, which no text has.
bool startsLikeCapture(std::string_view start) {
    return start.starts_with("TIDEMARK") && (start.size() < 12 || start[11] == '\0');
}

// SQLite's header counts the transactions and the changes to the schema. An export is written in
// one transaction, which creates twelve tables, indexes and views; thirteen for a job, and ten
// before it had resident memory.
bool isUntouchedDatabase(std::string_view start) {
    return contains(start, "CREATE INDEX events_by_type") && start.find("\0\0\0\1"sv, 24) == 24 &&
           (start.find("\0\0\0\x0c"sv, 40) == 40 || start.find("\0\0\0\x0d"sv, 40) == 40 ||
            start.find("\0\0\0\x0a"sv, 40) == 40);
}

bool startsLikeExport(std::string_view start) {
    if (start.starts_with("SQLite format 3")) return isUntouchedDatabase(start);
    return std::ranges::any_of(kExportStarts,
                               [&](std::string_view known) { return start.starts_with(known); });
}

}  // namespace

bool isOfKind(FileKind kind, int file, std::string_view name, ProbeBuffer& buffer) {
    const std::string_view start = readStart(file, buffer);
    if (kind == FileKind::Export) return startsLikeExport(start);
    if (kind == FileKind::Picture) return start.starts_with("\x89PNG\r\n");
    // A capture whose start is damaged has only its name to show.
    return startsLikeCapture(start) || name.ends_with(".tide");
}

}  // namespace tidemark::client
