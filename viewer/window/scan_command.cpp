#include "viewer/window/scan_command.hpp"

#include <QWidget>

#include "viewer/widgets/icons.hpp"
#include "viewer/widgets/prompt.hpp"

namespace tidemark::viewer {
namespace {

// Empty if the app can be scanned.
QString whyNotScannable(const Document& document) {
    if (!document.live())
        return "Only a running app can be scanned, while the viewer is connected to it.";
    switch (document.overview().process.origin) {
        case protocol::Origin::Run: return {};
        case protocol::Origin::Unknown:
            return "This app cannot be scanned, because an older version of Tidemark records it.";
        default: return "This app cannot be scanned, because it was not started by `tidemark run`.";
    }
}

}  // namespace

ScanCommand::ScanCommand(QWidget& owner, Document& document, Show show)
    : QAction(iconOf(Icon::Scan), {}, &owner),
      owner_(owner),
      document_(document),
      show_(std::move(show)) {
    setShortcut(Qt::CTRL | Qt::Key_L);
    owner.addAction(this);
    connect(this, &QAction::triggered, this, &ScanCommand::request);
    connect(&document, &Document::statusChanged, this, &ScanCommand::follow);
    follow();
}

server::ScanPtr ScanCommand::latestScan() const {
    return server::lastScanAt(*document_.capture(), protocol::ScanMoment::OnRequest);
}

void ScanCommand::request() {
    awaited_ = {latestScan(), document_.gaps().size()};
    document_.requestScan();
    follow();
}

void ScanCommand::follow() {
    if (awaited_ && latestScan() != awaited_->earlier) {
        awaited_.reset();
        show_(*latestScan());
    } else if (awaited_ && (!document_.live() || document_.gaps().size() > awaited_->gaps)) {
        awaited_.reset();
        showToast(owner_, document_.live()
                              ? "The viewer fell behind, and may have missed the scan's result"
                          : document_.overview().ended
                              ? "The app ended before it was scanned"
                              : "The connection ended before the scan's result arrived");
    }
    const QString obstacle =
        awaited_ ? "Waiting for the result of the scan." : whyNotScannable(document_);
    setText(awaited_ ? "Scanning…" : "Scan for leaks");
    setEnabled(obstacle.isEmpty());
    setToolTip(obstacle.isEmpty() ? "Find the lost blocks, and the variables that hold the "
                                    "others.\nThe app is paused while it is scanned. (Ctrl+L)"
                                  : obstacle);
}

}  // namespace tidemark::viewer
