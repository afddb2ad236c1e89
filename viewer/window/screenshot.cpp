#include "viewer/window/screenshot.hpp"

#include <QDeadlineTimer>
#include <QEventLoop>

#include "server/base/error.hpp"
#include "viewer/tabs/list_panel.hpp"
#include "viewer/widgets/row_table.hpp"
#include "viewer/window/capture_page.hpp"
#include "viewer/window/main_window.hpp"
#include "viewer/window/picture.hpp"

namespace tidemark::viewer {
namespace {

using namespace std::chrono_literals;

// How long a live app is watched, at least and at most.
constexpr auto kMoment = 1500ms;
constexpr auto kPatience = 8s;

void runUntil(const std::function<bool()>& done) {
    QEventLoop loop;
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, &loop, [&] {
        if (done()) loop.quit();
    });
    poll.start(25ms);
    loop.exec();
}

bool hasNamedData(const Workspace& workspace) {
    const server::Overview& overview = workspace.document.overview();
    const std::optional<PickedGroup>& picked = workspace.selection.pick().group;
    if (!picked) return overview.total.allocations > 0 && overview.total.liveCount() == 0;
    const auto frames = server::framesOf(*workspace.document.capture(), picked->group.stack);
    return frames.empty() || !overview.symbolProblems.empty() ||
           std::ranges::any_of(frames, [](const auto& frame) { return !frame.function.empty(); });
}

// Throws for a capture that failed after its first picture.
void awaitLoaded(const Peers& peers) {
    const auto isLoading = [&](const auto& member) { return peers.documentOf(member).loading(); };
    runUntil([&] { return std::ranges::none_of(peers.job().members, isLoading); });
    for (const server::JobMember& member : peers.job().members) {
        const Document& document = peers.documentOf(member);
        if (!document.source().app && document.status().state == Document::State::Failed)
            throw server::Error(document.status().message);
    }
}

void awaitDrawn(CapturePage& page) {
    const Peers& peers = page.workspace().peers;
    runUntil([&] { return !peers.openJob() || peers.openJob()->settled(); });
    awaitLoaded(peers);
    const Document& document = page.workspace().document;
    const QDeadlineTimer moment(kMoment);
    const QDeadlineTimer patience(kPatience);
    runUntil([&] {
        if (!document.settled() || (document.live() && !moment.hasExpired())) return false;
        // The row of the shown process is selected already.
        if (page.lists().current().name() == "Processes") return true;
        if (page.workspace().selection.pick().empty()) page.lists().current().table()->step(0);
        return !document.live() || hasNamedData(page.workspace()) || patience.hasExpired();
    });
    runUntil([&] { return document.settled(); });
}

}  // namespace

void takeScreenshot(MainWindow& window, bool awaitsCapture, const QString& file) {
    std::optional<QString> failure;
    window.onFailure = [&](const QString& cause) { failure = cause; };
    runUntil([&] { return !awaitsCapture || window.page() || failure; });
    window.onFailure = nullptr;
    if (failure) throw server::Error(failure->toStdString());
    std::vector<Source> sources;
    if (CapturePage* const page = window.page()) {
        awaitDrawn(*page);
        const Peers& peers = page->workspace().peers;
        sources.push_back(page->workspace().document.source());
        for (const server::JobMember& member : peers.job().members)
            sources.push_back(peers.documentOf(member).source());
    }
    writePicture(window.grab(), file, filesOf(sources));
}

}  // namespace tidemark::viewer
