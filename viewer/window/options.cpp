#include "viewer/window/options.hpp"

#include <QCommandLineParser>
#include <QFileInfo>

#include "server/base/error.hpp"
#include "server/source/session/keep_rule.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kLargestSide = 8192;

[[noreturn]] void refuse(const QString& reason) {
    throw server::Error((reason + " See --help.").toStdString());
}

// A file may have a name that reads as an address; if it exists, it wins.
Source sourceOf(const QString& argument) {
    if (argument.contains('/') || QFileInfo::exists(argument)) return {.file = argument};
    const std::optional<protocol::Endpoint> app = protocol::parseEndpoint(argument.toStdString());
    return app ? Source{.app = app} : Source{.file = argument};
}

QSize sizeOf(const QString& text) {
    const QSize size(text.section('x', 0, 0).toInt(), text.section('x', 1).toInt());
    if (size.isEmpty() || std::max(size.width(), size.height()) > kLargestSide) {
        refuse(QString("--size takes WIDTHxHEIGHT, each up to %1, such as 1280x720.")
                   .arg(kLargestSide));
    }
    return size;
}

}  // namespace

Options parseOptions(const QStringList& arguments) {
    QCommandLineParser parser;
    for (const char* name :
         {"screenshot", "token", "theme", "size", "suppressions", "keep", "process"})
        parser.addOption({name, "", "value"});
    parser.addOption(QCommandLineOption(QStringList{"h", "help"}));
    parser.addOption(QCommandLineOption("version"));
    if (!parser.parse(arguments)) refuse(parser.errorText());

    Options options{.screenshot = parser.value("screenshot"),
                    .help = parser.isSet("help"),
                    .version = parser.isSet("version")};
    for (const QString& target : parser.positionalArguments())
        options.sources.push_back(sourceOf(target));
    if (parser.isSet("token")) {
        if (std::ranges::none_of(options.sources, [](const Source& one) { return !!one.app; }))
            refuse("--token goes with HOST:PORT.");
        for (Source& source : options.sources) source.token = parser.value("token").toStdString();
    }
    if (parser.isSet("process")) {
        if (options.sources.size() != 1 || parser.value("process").isEmpty())
            refuse("--process takes a pid or a name, and goes with one FILE or HOST:PORT.");
        options.sources.front().process = parser.value("process");
    }
    std::vector<std::filesystem::path> ruleFiles;
    for (const QString& file : parser.values("suppressions"))
        ruleFiles.emplace_back(file.toStdString());
    options.suppressions = server::readSuppressions(ruleFiles);
    if (parser.isSet("screenshot") && options.screenshot.isEmpty())
        refuse("--screenshot takes a file name.");
    for (const Source& source : options.sources) {
        if (source.isFile(options.screenshot)) refuse("--screenshot would replace the capture.");
    }
    if (parser.isSet("keep"))
        options.keepBytes = server::parseKeep(parser.value("keep").toStdString());
    if (parser.isSet("size")) options.size = sizeOf(parser.value("size"));
    if (parser.isSet("theme")) {
        options.theme = parseTheme(parser.value("theme"));
        if (!options.theme) refuse("--theme takes light, dark or system.");
    }
    return options;
}

const char* usage() {
    return R"(Usage: tidemark-viewer [FILE | HOST:PORT]... [OPTIONS]

Shows saved captures, other tools' files or running apps. Several are overlaid and compared.
One that has several processes opens on the whole job. With none, lists the running apps.

Options:
  --process PID|NAME   Show this process of the job in detail. Default: the largest.
  --suppressions FILE  Hide the leaks that its "leak:pattern" rules match. May be repeated.
  --screenshot PNG     Save the window once it is drawn, and exit. Needs no display.
  --token TOKEN        The app's token. Default: found for your own apps, else $TIDEMARK_TOKEN.
  --keep SIZE          Keep a live capture within SIZE on disk, or "all" of it. Default: 1G.
  --theme THEME        light, dark or system, for this run.
  --size WxH           The window's size, such as 1280x720.
  -h, --help           Show this text.
  --version            Show the version.

Examples:
  tidemark-viewer localhost:8187
  tidemark-viewer before.tide after.tide
  tidemark-viewer run.tide --screenshot run.png --theme dark
)";
}

}  // namespace tidemark::viewer
