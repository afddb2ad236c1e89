// "Scan for leaks": asks a running app for a pointer scan, and waits for the result.
#pragma once

#include <QAction>
#include <functional>

#include "server/query/pointer_scans.hpp"
#include "viewer/state/document.hpp"

namespace tidemark::viewer {

class ScanCommand : public QAction {
public:
    using Show = std::function<void(const server::PointerScan&)>;

    // Works while `owner` is shown. `show` gets the scan that was asked for, which may have failed.
    ScanCommand(QWidget& owner, Document& document, Show show);

private:
    struct Request {
        server::ScanPtr earlier;
        std::size_t gaps = 0;
    };

    server::ScanPtr latestScan() const;
    void request();
    void follow();

    QWidget& owner_;
    Document& document_;
    Show show_;
    std::optional<Request> awaited_;
};

}  // namespace tidemark::viewer
