// Chooses what to compare: two instants, two steps or two captures.
#include <QMenu>
#include <QSpinBox>
#include <array>

#include "server/query/spans.hpp"
#include "viewer/tabs/changes.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

using BlockKind = server::BlockSet::Kind;

enum class Compared { Instants, Steps, Captures };
enum class Basis { Peak, End, Allocated, Leaks };

constexpr std::array kComparedNames{"Two instants", "Two steps", "Two captures"};
constexpr std::array kBasisNames{"At the peak", "At the end", "Bytes allocated", "Leaks"};

Side sideAt(const server::CapturePtr& capture, Subject subject, BlockKind kind,
            server::TimeRange range = {}) {
    subject.set.kind = kind;
    subject.set.range = range;
    return {capture, std::move(subject)};
}

TableAnswer compareSteps(const server::CapturePtr& capture, const Subject& subject,
                         std::array<std::uint64_t, 2> numbers, Basis basis,
                         const std::stop_token& stop) {
    const std::vector<server::StepRange> steps = server::listSteps(*capture, stop);
    std::vector<Side> sides;
    for (const std::uint64_t number : numbers) {
        const auto step = std::ranges::find(steps, number, &server::StepRange::number);
        if (step == steps.end())
            return {nullptr, {.whenEmpty = QString("The capture has no step %1.").arg(number)}};
        sides.push_back(basis == Basis::Allocated
                            ? sideAt(capture, subject, BlockKind::AllocatedInRange, step->range)
                            : sideAt(capture, subject, BlockKind::LiveAtTime,
                                     {step->range.end, step->range.end}));
    }
    return findChanges(sides[0], sides[1], stop);
}

class CompareTab : public TableTab {
public:
    CompareTab(Workspace& shared, QAction* addCapture)
        : TableTab(shared, new ListView(shared, changeColumns({}), kChangeColumn)),
          stepLister_(shared.document, std::chrono::milliseconds(500), std::chrono::seconds(60)),
          other_(new MenuButton("The capture to compare this one with", Type::Small,
                                [this](QMenu& menu) { fillOtherMenu(menu); })),
          basisButton_(new MenuButton("What to compare", Type::Small,
                                      [this](QMenu& menu) { fillBasisMenu(menu); })),
          sides_(new Label({}, Type::Small)),
          steps_{stepBox("The first step"), stepBox("The second step")},
          swap_(chip("Swap", "Show the other capture, and the change from this one to it",
                     [this] { workspace.peers.requestShow(otherMember()->given); })),
          corner_(new QWidget) {
        QBoxLayout* buttons = row(corner_, {}, 6);
        buttons->addWidget(swap_);
        buttons->addWidget(chip("Add a run…", "Open another capture to compare with (Ctrl+Shift+O)",
                                [addCapture] { addCapture->trigger(); }));
        addCaptionRow("Choose what to compare (T)",
                      [this](QMenu& menu) { fillComparedMenu(menu); });
        for (QWidget* part : std::initializer_list<QWidget*>{other_, steps_[0], sides_, steps_[1]})
            addBeforeSummary(part);
        addAtEnd(basisButton_);
        addGroupingButton();
        addBody(list);
        showCaption({.title = "Compare"});

        const auto again = [this] { refresh(Urgency::User); };
        connect(&shared.lens, &Lens::groupingChanged, this, again);
        connect(&shared.lens, &Lens::suppressionsChanged, this, again);
        connect(&shared.peers, &Peers::membersChanged, this, again);
        connect(&shared.peers, &Peers::captureChanged, this, [this] { refresh(Urgency::Live); });
        connect(&shared.selection, &Selection::questionChanged, this, [this] {
            if (isVisible() && answers(workspace.selection.question())) choose(Compared::Instants);
            refresh(Urgency::User);
        });
    }

    QString name() const override { return "Compare"; }
    bool answers(const server::BlockSet& question) const override {
        return question.kind == BlockKind::LeakedInRange;
    }
    QWidget* corner() const override { return corner_; }
    void takeOverFrom(const Tab& tab) override {
        const auto& before = static_cast<const CompareTab&>(tab);
        basis_ = before.basis_;
        otherGiven_ = before.workspace.peers.shown().given;
    }

private:
    QSpinBox* stepBox(const QString& purpose) {
        auto* box = new QSpinBox;
        box->setAccessibleName(purpose);
        box->setToolTip(purpose + ". Type a number, or use the wheel or the arrow keys.");
        box->setFont(fontOf(Type::Small));
        box->setPrefix("Step ");
        box->setButtonSymbols(QSpinBox::NoButtons);
        box->setRange(0, 0);
        connect(box, &QSpinBox::valueChanged, this, [this] { refresh(Urgency::User); });
        return box;
    }

    bool hasSteps() const { return workspace.document.overview().counts.steps >= 2; }

    // Until the user chooses, it is whatever there is to compare.
    Compared compared() const {
        if (chosen_) return *chosen_;
        if (answers(workspace.selection.question())) return Compared::Instants;
        if (workspace.peers.several() && !workspace.peers.facts()) return Compared::Captures;
        return hasSteps() ? Compared::Steps : Compared::Instants;
    }

    bool offers(Basis basis) const {
        return compared() != Compared::Steps || basis == Basis::End || basis == Basis::Allocated;
    }
    Basis basis() const { return offers(basis_) ? basis_ : Basis::End; }

    void choose(Compared compared) {
        chosen_ = compared;
        refresh(Urgency::User);
    }

    const server::JobMember* otherMember() const {
        const server::JobMember* found = nullptr;
        for (const server::JobMember& member : workspace.peers.job().members) {
            if (&member != &workspace.peers.shown() && (!found || member.given == otherGiven_))
                found = &member;
        }
        return found;
    }

    void fillComparedMenu(QMenu& menu) {
        for (int index = 0; const char* label : kComparedNames) {
            const auto one = static_cast<Compared>(index++);
            addChoice(menu, label, one == compared(), [this, one] { choose(one); });
        }
    }

    void fillBasisMenu(QMenu& menu) {
        for (int index = 0; const char* label : kBasisNames) {
            const auto one = static_cast<Basis>(index++);
            if (!offers(one)) continue;
            addChoice(menu, label, one == basis(), [this, one] {
                basis_ = one;
                refresh(Urgency::User);
            });
        }
    }

    void fillOtherMenu(QMenu& menu) {
        for (const server::JobMember& member : workspace.peers.job().members) {
            if (&member == &workspace.peers.shown()) continue;
            addChoice(menu, workspace.peers.nameOf(member), &member == otherMember(),
                      [this, given = member.given] {
                          otherGiven_ = given;
                          refresh(Urgency::User);
                      });
        }
    }

    void query(Urgency urgency) override {
        const Compared what = compared();
        const Subject subject = subjectOf(workspace, Measure::Live, {});
        const bool bySteps = what == Compared::Steps && hasSteps();
        const bool byCaptures = what == Compared::Captures && workspace.peers.several();
        const bool byInstants =
            what == Compared::Instants && answers(workspace.selection.question());
        const bool listed = bySteps && !workspace.document.loading();
        for (QSpinBox* box : steps_) box->setVisible(listed);
        swap_->setVisible(byCaptures);
        other_->setVisible(byCaptures);
        sides_->setVisible(listed || byCaptures || byInstants);
        basisButton_->setVisible(bySteps || byCaptures);
        basisButton_->setLabel(kBasisNames.at(static_cast<std::size_t>(basis())));
        list->setColumns(changeColumns(subject.grouping), kChangeColumn);

        const Finder find = bySteps      ? askSteps(subject, urgency)
                            : byCaptures ? askCaptures(subject)
                            : byInstants ? askInstants(subject)
                                         : explain(what);
        ask(urgency, [find, what](const server::CapturePtr& capture, const std::stop_token& stop) {
            TableAnswer answer = find(capture, stop);
            answer.caption.title = kComparedNames.at(static_cast<std::size_t>(what));
            return answer;
        });
    }

    static Finder saying(const QString& hint) {
        return [hint](const auto&, const auto&) {
            return TableAnswer{nullptr, {.whenEmpty = hint}};
        };
    }

    static Finder explain(Compared what) {
        static constexpr std::array kHints{
            "Drag across the timeline, from one instant to the other.",
            "This takes two steps. TIDEMARK_STEP() or tidemark.step() ends one.",
            "Open the other capture with \"Add a run\" (Ctrl+Shift+O)."};
        return saying(kHints.at(static_cast<std::size_t>(what)));
    }

    Finder askInstants(const Subject& subject) {
        const server::TimeRange range = workspace.selection.question().range;
        sides_->setText(rangeText(range, workspace.document.overview().process.timeUnit));
        return [subject, range](const server::CapturePtr& capture, const std::stop_token& stop) {
            return findChanges(
                sideAt(capture, subject, BlockKind::LiveAtTime, {range.begin, range.begin}),
                sideAt(capture, subject, BlockKind::LiveAtTime, {range.end, range.end}), stop);
        };
    }

    Finder askCaptures(Subject subject) {
        static constexpr std::array kKinds{BlockKind::LiveAtPeak, BlockKind::LiveAtEnd,
                                           BlockKind::Allocated, BlockKind::LiveAtEnd};
        if (basis() == Basis::Leaks) subject.measure = Measure::Leaks;
        const server::JobMember& other = *otherMember();
        other_->setLabel(workspace.peers.nameOf(other));
        sides_->setText("to " + workspace.peers.nameOf(workspace.peers.shown()));
        return [subject, theirs = other.capture, name = other_->label(),
                kind = kKinds.at(static_cast<std::size_t>(basis()))](
                   const server::CapturePtr& capture, const std::stop_token& stop) {
            Side before = sideAt(theirs, subject, kind);
            before.captureName = name;
            before.subject.set.filter = carriedOver(subject.set.filter, *capture, *theirs);
            return findChanges(before, sideAt(capture, subject, kind), stop);
        };
    }

    Finder askSteps(const Subject& subject, Urgency urgency) {
        sides_->setText("to");
        // A capture that is still loading has counted all its steps, but can list only the last.
        if (workspace.document.loading()) return saying("The steps are still loading.");
        if (stepsCounted_ != workspace.document.overview().counts.steps) listSteps(urgency);
        if (steps_[1]->maximum() == 0) return saying({});
        const std::array<std::uint64_t, 2> numbers{static_cast<std::uint64_t>(steps_[0]->value()),
                                                   static_cast<std::uint64_t>(steps_[1]->value())};
        return [subject, numbers, by = basis()](const auto& capture, const std::stop_token& stop) {
            return compareSteps(capture, subject, numbers, by, stop);
        };
    }

    void listSteps(Urgency urgency) {
        stepsCounted_ = workspace.document.overview().counts.steps;
        stepLister_.run(
            urgency,
            [](const auto& capture, const auto& stop) { return server::listSteps(*capture, stop); },
            [this](const std::vector<server::StepRange>& steps) { offerSteps(steps); });
    }

    // At first, the step after the warm-up is compared with the last.
    void offerSteps(const std::vector<server::StepRange>& steps) {
        if (steps.empty()) return;
        const auto numberOf = [](const server::StepRange& step) {
            return static_cast<int>(std::min<std::uint64_t>(step.number, INT_MAX));
        };
        const bool first = steps_[1]->maximum() == 0;
        const std::array start{numberOf(steps[steps.size() > 2 ? 1 : 0]), numberOf(steps.back())};
        for (std::size_t side = 0; side < steps_.size(); ++side) {
            const QSignalBlocker quiet(steps_[side]);
            steps_[side]->setRange(numberOf(steps.front()), numberOf(steps.back()));
            if (first) steps_[side]->setValue(start[side]);
        }
        if (first) refresh(Urgency::User);
    }

    QueryRunner stepLister_;
    std::uint64_t stepsCounted_ = 0;
    std::optional<Compared> chosen_;
    Basis basis_ = Basis::Peak;
    std::size_t otherGiven_ = 0;
    MenuButton* other_;
    MenuButton* basisButton_;
    Label* sides_;
    std::array<QSpinBox*, 2> steps_;
    QWidget* swap_;
    QWidget* corner_;
};

}  // namespace

Tab* makeCompareTab(Workspace& workspace, QAction* addCapture) {
    return new CompareTab(workspace, addCapture);
}

}  // namespace tidemark::viewer
