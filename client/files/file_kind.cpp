#include "client/files/file_kind.hpp"

#include <unistd.h>
#include <algorithm>

namespace tidemark::client {
namespace {

using namespace std::string_view_literals;

constexpr std::array kExportStarts{
    R"({"type":"process","format":)"sv,
    "timestamp_ms,event,size_bytes,source\n"sv,
    "Name,Count,Total_us,Average_us,Min_us,Max_us,Memory_Allocated,"sv,
    "event,time_ns,duration_ns,id,address,size,"sv,
    "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\","sv,
};

std::string_view readPart(int file, off_t offset, ProbeBuffer& buffer) {
    const ssize_t bytes = pread(file, buffer.data(), buffer.size(), offset);
    return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(bytes, 0))};
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

// The magic is followed by a small version number, which no text has.
bool startsLikeCapture(std::string_view start) {
    return start.starts_with("TIDEMARK") && (start.size() < 12 || start[11] == '\0');
}

// The format has no header, so its lines are checked: each is "frame;frame;frame WEIGHT".
bool holdsFoldedStacks(int file, std::string_view name, ProbeBuffer& buffer) {
    constexpr off_t kMostBytes = 1 << 20;
    enum class After { Text, Space, Weight, Line } after = After::Text;
    bool hasFrames = name.ends_with(".folded");
    bool hasLine = false;
    for (off_t offset = 0; offset < kMostBytes;) {
        const std::string_view part = readPart(file, offset, buffer);
        if (part.empty()) return hasFrames && after == After::Line;
        hasFrames |= offset == 0 && part.front() == '[';
        for (const char c : part) {
            if (c == '\n' && after != After::Weight) return false;
            const bool isWeight =
                c >= '0' && c <= '9' && (after == After::Space || after == After::Weight);
            if (c == '\n' || c == ' ')
                after = c == ' ' ? After::Space : After::Line;
            else
                after = isWeight ? After::Weight : After::Text;
            hasFrames |= c == ';';
            hasLine |= c == '\n';
        }
        offset += static_cast<off_t>(part.size());
    }
    return hasFrames && hasLine;
}

bool isExport(int file, std::string_view name, ProbeBuffer& buffer) {
    const std::string_view start = readPart(file, 0, buffer);
    if (start.starts_with("SQLite format 3")) return contains(start, "CREATE INDEX events_by_type");
    if (start.starts_with("\x1f\x8b"))
        return name.ends_with(".pb.gz") || contains(start, "Tidemark heap profile\0"sv);
    return std::ranges::any_of(kExportStarts,
                               [&](std::string_view known) { return start.starts_with(known); }) ||
           holdsFoldedStacks(file, name, buffer);
}

}  // namespace

bool isOfKind(FileKind kind, int file, std::string_view name, ProbeBuffer& buffer) {
    if (kind == FileKind::Export) return isExport(file, name, buffer);
    const std::string_view start = readPart(file, 0, buffer);
    if (kind == FileKind::Picture) return start.starts_with("\x89PNG\r\n");
    // A capture whose start is damaged has only its name to show.
    return startsLikeCapture(start) || name.ends_with(".tide");
}

}  // namespace tidemark::client
