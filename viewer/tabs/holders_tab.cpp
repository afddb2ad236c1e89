// Which variables keep the memory that is not lost, as one pointer scan found them.
#include <QMenu>

#include "server/analysis/caveats.hpp"
#include "viewer/tabs/holder_tree_rows.hpp"
#include "viewer/tabs/tab.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/wording/scans.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

QString howToGetHolders(const Document& document) {
    const server::Capture& capture = *document.capture();
    const QString lead = "A scan for pointers tells which variable holds each block.\n";
    if (!document.live() || document.overview().process.origin != protocol::Origin::Run) {
        return lead + noScanText(server::whyNoScan(capture)) +
               "\n`tidemark run` scans a program when it exits, or is stopped by Ctrl-C or "
               "SIGTERM.";
    }
    const server::ScanPtr failed = server::lastScanAt(capture, protocol::ScanMoment::OnRequest);
    return lead + (failed ? noScanText(failed->info.failure)
                          : "Click \"Scan for leaks\" (Ctrl+L), or wait for the program to end.");
}

Caption captionOfHolders(const HeldMemory& held) {
    const protocol::ScanInfo& info = held.scan->info;
    const server::HolderNode& all = held.tree.nodes.front();
    const bool estimate = server::isEstimate(server::overviewOf(*held.capture));
    Caption caption{.title = "Holders " + momentText(info),
                    .summary = estimated(estimate, bytesText(all.bytes)) + " reachable in " +
                               estimated(estimate, counted(all.count, "block")),
                    .whenEmpty = held.filter.empty() ? "No block was reachable then."
                                                     : "No such block passes the filter.",
                    .caveat = displayText(info.doubt)};
    if (info.moment == protocol::ScanMoment::BeforeTeardown)
        caption.note = "This scan was made at " + instantText(info.time) +
                       ", before the program's last frees.";
    if (info.moment == protocol::ScanMoment::OnRequest) caption.note = pauseText(info);
    return caption;
}

class HoldersTab : public TableTab {
public:
    explicit HoldersTab(Workspace& shared)
        : TableTab(shared, new ListView(shared, holderTreeColumns(), std::nullopt, 24)) {
        addCaptionRow("Choose the scan (T)", [this](QMenu& menu) { fillScanMenu(menu); });
        addBody(list);
        showCaption({.title = "Holders"});
        list->onFolded = [this](std::size_t row, bool open) {
            choices_[list->rows()->key(row)] = open;
            refresh(Urgency::User);
        };
    }

    // It is there for every capture that a scan could have covered, if only to say why none did.
    QString name() const override {
        const server::Overview& overview = workspace.document.overview();
        const bool scannable =
            overview.process.origin == protocol::Origin::Run ||
            std::ranges::any_of(overview.pools, [](const server::PoolInfo& pool) {
                return protocol::isScannedPool(pool.definition.name);
            });
        return scannable ? "Holders" : "";
    }

private:
    // The user's choice holds until a newer scan arrives.
    server::ScanPtr shownScan() const {
        server::ScanPtr usual = server::holderScanOf(*workspace.document.capture());
        return chosen_ && usual == chosenOver_ ? chosen_ : usual;
    }

    void fillScanMenu(QMenu& menu) {
        for (const server::ScanPtr& scan : server::scansOf(*workspace.document.capture())) {
            if (server::hasFailed(*scan)) continue;
            addChoice(menu, "Holders " + momentText(scan->info), scan == shownScan(), [this, scan] {
                chosen_ = scan;
                chosenOver_ = server::holderScanOf(*workspace.document.capture());
                refresh(Urgency::User);
            });
        }
        if (menu.isEmpty()) menu.addAction("This capture has no scan")->setEnabled(false);
    }

    void query(Urgency urgency) override {
        const server::ScanPtr scan = shownScan();
        if (!scan) {
            runner.cancel();
            return present(
                {nullptr, {.title = "Holders", .whenEmpty = howToGetHolders(workspace.document)}},
                urgency);
        }
        using Answer = std::pair<std::shared_ptr<const HeldMemory>, ListRowsPtr>;
        if (urgency == Urgency::User) list->setOutdated();
        runner.run(
            urgency,
            [scan, known = held_, filter = filterForScans(workspace.lens.filter()),
             choices = choices_](const server::CapturePtr& capture, const std::stop_token& stop) {
                // Opening a row changes nothing of the tree, but a newer capture may have more
                // symbols.
                std::shared_ptr<const HeldMemory> held = known;
                if (!held || held->capture != capture || held->scan != scan ||
                    held->filter != filter) {
                    held = std::make_shared<HeldMemory>(HeldMemory{
                        capture, scan, filter,
                        server::buildHolderTree(*capture,
                                                server::narrowedTo(*capture, scan, filter), stop)});
                }
                return Answer(held, holderTreeRows(held, choices, stop));
            },
            [this, urgency](Answer answer) {
                held_ = std::move(answer.first);
                Caption caption = captionOfHolders(*held_);
                caption.caveat =
                    joinSentences({caption.caveat, ignoredFilterText(workspace.lens.filter())});
                present({std::move(answer.second), std::move(caption)}, urgency);
            });
    }

    server::ScanPtr chosen_;
    server::ScanPtr chosenOver_;
    FoldChoices choices_;
    std::shared_ptr<const HeldMemory> held_;
};

}  // namespace

Tab* makeHoldersTab(Workspace& workspace) { return new HoldersTab(workspace); }

}  // namespace tidemark::viewer
