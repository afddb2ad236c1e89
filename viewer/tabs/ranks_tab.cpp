// The captures that are open, side by side. A click shows one of them in detail.
#include <QMenu>
#include <array>

#include "server/analysis/caveats.hpp"
#include "server/analysis/compare/outlier.hpp"
#include "viewer/tabs/tab.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/series_colors.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

struct RankColumn {
    enum { Name, Allocations, Live, Share, Peak };
};

constexpr std::array kJobMemoryNames{"All memory", "Host memory", "Device memory"};
constexpr std::chrono::milliseconds kJobRest{1000};
constexpr qsizetype kMostSentences = 3;

struct RankSummary {
    server::Job job;
    QStringList names;
    std::vector<std::optional<std::size_t>> colors;
    std::size_t shown = 0;
    std::optional<server::CombinedPeak> combined;  // none unless they ran together
    std::optional<server::Outlier> outlier;
};

class RankRows : public ListRows {
public:
    explicit RankRows(RankSummary summary) : summary_(std::move(summary)) {
        for (std::size_t row = 0; row < summary_.job.members.size(); ++row)
            highestPeak_ = std::max(highestPeak_, overviewAt(row).total.peakBytes);
    }

    std::size_t size() const override { return summary_.job.members.size(); }
    std::uint64_t key(std::size_t row) const override { return summary_.job.members[row].given; }

    Cell cell(std::size_t row, int column) const override {
        const server::Overview& overview = overviewAt(row);
        const bool estimate = server::isEstimate(overview);
        switch (column) {
            case RankColumn::Name: return nameCell(row);
            case RankColumn::Allocations:
                if (overview.process.unknown.turnover) return {};
                return countCell(overview.total.allocations + overview.nested().allocations,
                                 estimate);
            case RankColumn::Live: return bytesCell(overview.total.liveBytes(), estimate);
            case RankColumn::Share:
                return summary_.combined ? bytesCell(summary_.combined->shares[row], estimate)
                                         : Cell{};
            default:
                return withBar(bytesCell(overview.total.peakBytes, estimate),
                               static_cast<double>(highestPeak_));
        }
    }

    bool usesColumn(int column) const override {
        return column != RankColumn::Share || summary_.combined;
    }
    std::optional<std::size_t> rowOf(const Pick&) const override { return summary_.shown; }

private:
    const server::Overview& overviewAt(std::size_t row) const {
        return server::overviewOf(*summary_.job.members[row].capture);
    }

    Cell nameCell(std::size_t row) const {
        const bool outlier = summary_.outlier && summary_.outlier->member == row;
        return {.text = summary_.names[static_cast<qsizetype>(row)],
                .note = dotted(
                    {outlier ? "the outlier" : "", row == summary_.shown ? "shown in detail" : ""}),
                .tooltip = displayText(overviewAt(row).process.commandLine),
                .swatch = colorOfMember(summary_.colors[row])};
    }

    RankSummary summary_;
    std::uint64_t highestPeak_ = 0;
};

Caption jobCaption(const RankSummary& summary) {
    const std::vector<server::JobMember>& members = summary.job.members;
    Caption caption{counted(members.size(), "capture"), "Each is drawn from its own start."};
    QStringList sentences;
    if (summary.outlier)
        sentences.append("Outlier: " + displayText(summary.outlier->message) + '.');
    if (const auto& peak = summary.combined) {
        const bool estimate = std::ranges::any_of(
            members, [](const auto& one) { return server::isEstimate(overviewOf(*one.capture)); });
        const auto size = [&](std::uint64_t bytes) {
            return estimated(estimate, bytesText(bytes));
        };
        caption.title = "Combined peak " + size(peak->bytes);
        caption.summary =
            dotted({"at " + instantText(peak->time - members[summary.shown].offset),
                    peak->upperBound > peak->bytes ? "maybe up to " + size(peak->upperBound) : "",
                    "their own peaks add up to " + size(peak->sumOfPeaks)});
        for (const std::string& caveat : summary.job.caveats) sentences.append(displayText(caveat));
    }
    caption.caveat = sentences.mid(0, kMostSentences).join(' ');
    if (sentences.size() > kMostSentences)
        caption.caveat += QString(" And %1 more.").arg(sentences.size() - kMostSentences);
    return caption;
}

class RanksTab : public TableTab {
public:
    explicit RanksTab(Workspace& shared)
        : TableTab(shared, new ListView(shared,
                                        {{"Capture"},
                                         {"Allocations", 100, true},
                                         {"Still live", 96, true},
                                         {"At the combined peak", 150, true},
                                         {"Its own peak", 200, true, 100}},
                                        std::nullopt)),
          memoryButton_(new MenuButton("Which memory the combined peak is of", Type::Small,
                                       [this](QMenu& menu) { fillMemoryMenu(menu); })) {
        addCaptionRow();
        addAtEnd(memoryButton_);
        addBody(list);
        list->setMarkColor(&Colors::accent);
        list->onChosen = [this](std::optional<std::size_t> row) {
            if (row) workspace.peers.requestShow(list->rows()->key(*row));
        };
        news_.setSingleShot(true);
        connect(&news_, &QTimer::timeout, this, [this] { find(Urgency::Live); });
        connect(&shared.peers, &Peers::membersChanged, this, [this] { refresh(Urgency::User); });
        connect(&shared.peers, &Peers::captureChanged, this, [this] { refresh(Urgency::Live); });
    }

    QString name() const override {
        if (!workspace.peers.several()) return {};
        // A job has the tab Processes, and needs this one only for the outlier among its ranks.
        if (workspace.peers.facts()) return workspace.peers.hasRanks() ? "Ranks" : "";
        return workspace.document.overview().process.rank == protocol::kNoRank ? "Captures"
                                                                               : "Ranks";
    }

private:
    void fillMemoryMenu(QMenu& menu) {
        for (int index = 0; const char* label : kJobMemoryNames) {
            const auto memory = static_cast<server::JobMemory>(index++);
            addChoice(menu, label, memory == memory_, [this, memory] {
                memory_ = memory;
                refresh(Urgency::User);
            });
        }
    }

    void query(Urgency urgency) override {
        if (urgency == Urgency::User) {
            find(urgency);
        } else if (!news_.isActive()) {
            news_.start(kJobRest);
        }
    }

    void find(Urgency urgency) {
        const Peers& peers = workspace.peers;
        memoryButton_->setLabel(kJobMemoryNames.at(static_cast<std::size_t>(memory_)));
        memoryButton_->setVisible(peers.together() &&
                                  workspace.document.overview().places.size() > 1);
        RankSummary known{peers.job()};
        known.shown = &peers.shown() - peers.job().members.data();
        for (const server::JobMember& member : peers.job().members) {
            known.names.append(peers.nameOf(member));
            known.colors.push_back(peers.colorOf(member));
            // They would call each running app incomplete.
            if (peers.documentOf(member).live()) known.job.caveats.clear();
        }
        ask(urgency, [known, together = peers.together(), memory = memory_,
                      filtered = !workspace.lens.filter().empty()](const server::CapturePtr&,
                                                                   const std::stop_token& stop) {
            RankSummary summary = known;
            if (together) {
                summary.combined = server::findCombinedPeak(summary.job, memory, stop);
                summary.outlier = server::findOutlier(summary.job, stop);
            }
            Caption caption = jobCaption(summary);
            if (filtered) caption.title += ", not filtered";
            return TableAnswer{std::make_shared<RankRows>(summary), caption};
        });
    }

    server::JobMemory memory_ = server::JobMemory::Total;
    MenuButton* memoryButton_;
    QTimer news_;
};

}  // namespace

Tab* makeRanksTab(Workspace& workspace) { return new RanksTab(workspace); }

}  // namespace tidemark::viewer
