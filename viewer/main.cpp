#include <malloc.h>

#include <QApplication>
#include <QScreen>
#include <QSettings>
#include <csignal>
#include <cstdio>

#include "viewer/state/settings.hpp"
#include "viewer/widgets/theme.hpp"
#include "viewer/window/main_window.hpp"
#include "viewer/window/options.hpp"
#include "viewer/window/screenshot.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kBadInput = 2;
constexpr QSize kUsualSize{1440, 900};

void complain(const QString& message) {
    std::fprintf(stderr, "tidemark-viewer: %s\n", qUtf8Printable(displayText(message)));
}

// Qt aborts when it cannot reach a display, after many lines about plugins.
void exitIfNoDisplay(QtMsgType type, const QMessageLogContext&, const QString&) {
    if (type != QtFatalMsg) return;
    complain("cannot open a display; use --screenshot PNG, or `tidemark report`");
    std::_Exit(kBadInput);
}

void dropChatter(QtMsgType type, const QMessageLogContext&, const QString& message) {
    if (type == QtFatalMsg) complain(message);
}

int run(const Options& options, char* program) {
    const bool screenshot = !options.screenshot.isEmpty();
    if (screenshot) qputenv("QT_QPA_PLATFORM", "offscreen");
    qInstallMessageHandler(exitIfNoDisplay);
    int argc = 1;
    const QApplication application(argc, &program);
    qInstallMessageHandler(screenshot ? dropChatter : nullptr);
    QApplication::setOrganizationName("tidemark");
    QApplication::setApplicationName("tidemark-viewer");
    QApplication::setDesktopFileName("tidemark-viewer");
    applyTheme(options.theme.value_or(rememberedTheme()));
    if (options.keepBytes) setSpoolBudgetForThisRun(*options.keepBytes);

    MainWindow window;
    // The title bar takes room too, and how much is known only once the window is shown.
    const QSize room = screenshot ? kUsualSize : window.screen()->availableSize() * 0.92;
    window.resize(options.size.value_or(kUsualSize.boundedTo(room)));
    if (!screenshot && !options.size)
        window.restoreGeometry(QSettings().value("geometry").toByteArray());
    window.setSuppressions(options.suppressions);
    if (!options.sources.empty()) window.openAll(options.sources);
    window.show();
    if (screenshot) {
        takeScreenshot(window, !options.sources.empty(), options.screenshot);
        return 0;
    }
    window.offerRecovery();
    const int status = QApplication::exec();
    QSettings().setValue("geometry", window.saveGeometry());
    return status;
}

}  // namespace
}  // namespace tidemark::viewer

int main(int argc, char** argv) {
    // A file that outgrows the user's limit, such as a stored index, is then an error and no crash.
    std::signal(SIGXFSZ, [](int) {});
    using namespace tidemark::viewer;
    // Queries move among many threads. With an arena each, every one would keep its own high mark.
    mallopt(M_ARENA_MAX, 2);
    try {
        const Options options = parseOptions(QStringList(argv, argv + argc));
        if (!options.help && !options.version) return run(options, argv[0]);
        std::fputs(options.help ? usage() : "tidemark-viewer " TIDEMARK_VERSION "\n", stdout);
        return 0;
    } catch (const std::exception& error) {
        complain(error.what());
        return kBadInput;
    }
}
