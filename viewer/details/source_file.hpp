// Reads the lines of source code around a stack frame.
#pragma once

#include <QStringList>

#include "server/query/overview.hpp"

namespace tidemark::viewer {

struct SourceExcerpt {
    QStringList lines;
    int firstLine = 1;
    int line = 0;        // the frame's own
    QString absence;     // why there are no lines
    bool stale = false;  // the file was written after the app started
};

// The path comes from a capture and is not trusted: only a regular file of bounded size is read.
SourceExcerpt readSource(const server::SourceFrame& frame, std::int64_t appStartUnixNs);

}  // namespace tidemark::viewer
