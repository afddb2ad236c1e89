// The command line.
#pragma once

#include <QSize>

#include "server/analysis/leaks/suppressions.hpp"
#include "viewer/state/document.hpp"
#include "viewer/widgets/theme.hpp"

namespace tidemark::viewer {

struct Options {
    std::vector<Source> sources;
    server::Suppressions suppressions;
    QString screenshot;
    std::optional<ThemeChoice> theme;
    std::optional<QSize> size;
    std::optional<std::uint64_t> keepBytes;
    bool help = false;
    bool version = false;
};

// `arguments` begins with the program's name. Throws server::Error.
Options parseOptions(const QStringList& arguments);
const char* usage();

}  // namespace tidemark::viewer
