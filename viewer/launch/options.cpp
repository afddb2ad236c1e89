#include "viewer/launch/options.hpp"

#include <QCommandLineParser>
#include <QFileInfo>

#include "server/error.hpp"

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
    for (const char* name : {"screenshot", "token", "theme", "size"})
        parser.addOption({name, "", "value"});
    parser.addOption(QCommandLineOption(QStringList{"h", "help"}));
    parser.addOption(QCommandLineOption("version"));
    if (!parser.parse(arguments)) refuse(parser.errorText());

    Options options{.screenshot = parser.value("screenshot"),
                    .help = parser.isSet("help"),
                    .version = parser.isSet("version")};
    const QStringList targets = parser.positionalArguments();
    if (targets.size() > 1) refuse("Give one file or one address.");
    if (!targets.empty()) options.source = sourceOf(targets.front());
    if (parser.isSet("token")) {
        if (!options.source || !options.source->app) refuse("--token goes with HOST:PORT.");
        options.source->token = parser.value("token").toStdString();
    }
    if (parser.isSet("screenshot") && options.screenshot.isEmpty())
        refuse("--screenshot takes a file name.");
    if (parser.isSet("size")) options.size = sizeOf(parser.value("size"));
    if (parser.isSet("theme")) {
        options.theme = parseTheme(parser.value("theme"));
        if (!options.theme) refuse("--theme takes light, dark or system.");
    }
    return options;
}

const char* usage() {
    return R"(Usage: tidemark-viewer [FILE | HOST:PORT] [OPTIONS]

Shows a saved capture or a running app. With neither, lists the running apps.

Options:
  --screenshot PNG   Save the window once it is drawn, and exit. Needs no display.
  --token TOKEN      The app's token. Default: found for your own apps, else $TIDEMARK_TOKEN.
  --theme THEME      light, dark or system, for this run.
  --size WxH         The window's size, such as 1280x720.
  -h, --help         Show this text.
  --version          Show the version.

Examples:
  tidemark-viewer localhost:8187
  tidemark-viewer run.tide --screenshot run.png --theme dark
)";
}

}  // namespace tidemark::viewer
