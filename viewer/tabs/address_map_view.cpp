#include "viewer/tabs/address_map_view.hpp"

#include "viewer/tabs/address_canvas.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::chrono::milliseconds kMapRest{200};

server::BlockSet poolAt(server::PoolId pool, server::Time time) {
    return {server::BlockSet::Kind::LiveAtTime,
            {time, time},
            {server::Scope::Kind::Pool, static_cast<std::int32_t>(pool)}};
}

std::vector<server::BlockId> idsOf(const server::Capture& capture, const server::BlockSet& set,
                                   const std::stop_token& stop) {
    const server::Holders holders = server::findHolders(capture, set, server::Grouping::Pool, stop);
    std::vector<server::BlockId> ids;
    for (const server::HolderGroup& group : holders.groups) {
        for (const auto& block : server::listBlocks(capture, set, group.sites, group.count, stop))
            ids.push_back(block.id);
    }
    std::ranges::sort(ids);
    return ids;
}

}  // namespace

AddressMapView::AddressMapView(Workspace& workspace)
    : workspace_(workspace),
      canvas_(new AddressCanvas(workspace)),
      picker_(
          new MenuButton("Choose a pool", Type::Strong, [this](QMenu& menu) { listPools(menu); })),
      when_(new Label({}, Type::Small)),
      summary_(new Label({}, Type::Small, Tone::Muted)),
      caveat_(new Label({}, Type::Caption, Tone::Faint)),
      mapRunner_(workspace.document, kMapRest),
      stepRunner_(workspace.document),
      hoverRunner_(workspace.document),
      pickRunner_(workspace.document) {
    setStyleName(*this, "panel");
    setFocusProxy(canvas_);
    caveat_->setContentsMargins(16, 2, 16, 4);
    caveat_->hide();
    QBoxLayout* layout = column(this);
    layout->addLayout(buildHead());
    layout->addWidget(canvas_, 1);
    layout->addWidget(caveat_);

    Selection& selection = workspace.selection;
    canvas_->onStep = [this](bool later) { step(later); };
    canvas_->onHovered = [this, &selection](server::BlockId id) {
        withBlock(id, hoverRunner_,
                  [&selection](const auto& block) { selection.setPreview(block); });
    };
    canvas_->onClicked = [this, &selection](server::BlockId id) {
        withBlock(id, pickRunner_, [&selection](const std::optional<server::Block>& block) {
            block ? selection.pickBlock(*block) : selection.setPick({});
            selection.setPreview(std::nullopt);
        });
    };
    connect(&selection, &Selection::questionChanged, this, [this, &selection] {
        const server::Scope scope = selection.question().scope;
        if (scope.kind == server::Scope::Kind::Pool) chosen_ = scope.key;
        query(Urgency::User);
    });
    connect(&selection, &Selection::pickChanged, this, &AddressMapView::followPick);
    connect(&workspace.lens, &Lens::filterChanged, this, [this] { query(Urgency::User); });
    connect(&workspace.document, &Document::captureChanged, this, [this] { query(Urgency::Live); });
}

QLayout* AddressMapView::buildHead() {
    QBoxLayout* head = row(nullptr, {8, 5, 10, 5}, 8);
    head->addWidget(picker_);
    head->addWidget(when_);
    head->addWidget(summary_, 1);
    for (const bool later : {false, true}) {
        QToolButton* button = toolButton("compact");
        button->setIcon(iconOf(later ? Icon::Down : Icon::Up));
        button->setToolTip(later ? "Next allocation or free (Down)"
                                 : "Previous allocation or free (Up)");
        button->setAccessibleName(button->toolTip());
        connect(button, &QToolButton::clicked, this, [this, later] {
            canvas_->setFocus();
            step(later);
        });
        head->addWidget(button);
    }
    return head;
}

void AddressMapView::listPools(QMenu& menu) {
    for (const server::PoolInfo& info : workspace_.document.overview().pools) {
        addChoice(menu, displayText(info.definition.name), &info == pool(),
                  [this, id = info.definition.id] {
                      chosen_ = id;
                      event_.reset();
                      canvas_->setFocus();
                      query(Urgency::User);
                  });
    }
}

void AddressMapView::followPick() {
    const Pick& pick = workspace_.selection.pick();
    server::PoolId wanted = 0;
    if (pick.block)
        wanted = server::describeSite(*workspace_.document.capture(), pick.block->site).pool;
    if (pick.failure) wanted = pick.failure->pool.id;
    if (pick.finding) wanted = pick.finding->finding().pool;
    if (wanted != 0 && std::exchange(chosen_, wanted) != wanted) query(Urgency::User);
}

// Until one is chosen: the largest of those that have segments of their own, or else of all.
const server::PoolInfo* AddressMapView::pool() const {
    const server::Overview& overview = workspace_.document.overview();
    if (const server::PoolInfo* chosen = findPool(overview, chosen_)) return chosen;
    const auto best =
        std::ranges::max_element(overview.pools, {}, [](const server::PoolInfo& info) {
            return std::tuple(info.definition.device != protocol::kHost, info.reserved.has_value(),
                              info.totals.peakBytes);
        });
    return best == overview.pools.end() ? nullptr : &*best;
}

// At the end of a run, most pools are empty.
bool AddressMapView::showsPeak() const {
    return workspace_.selection.question() == server::BlockSet{} && !workspace_.document.live();
}

server::Time AddressMapView::instant() const {
    return showsPeak() ? pool()->totals.peakTime
                       : workspace_.selection.cursor(workspace_.document.overview());
}

void AddressMapView::showEvent(QShowEvent*) { query(Urgency::User); }

void AddressMapView::query(Urgency urgency) {
    if (!isVisible()) return;
    picker_->setVisible(pool() != nullptr);
    if (!pool())
        return canvas_->setMap(std::make_shared<MapAnswer>(), "There are no blocks to map.");
    const server::BlockSet set = workspace_.lens.filtered(poolAt(pool()->definition.id, instant()));
    mapRunner_.run(
        urgency,
        [set](const server::CapturePtr& capture, const std::stop_token& stop) {
            auto answer = std::make_shared<MapAnswer>();
            answer->map = server::addressMapOf(*capture, set.scope.key, set.range.begin, stop);
            if (!set.filter.empty()) answer->passing = idsOf(*capture, set, stop);
            return answer;
        },
        [this, shown = *pool(), time = set.range.begin](std::shared_ptr<MapAnswer> answer) {
            if (event_ && event_->time != time) event_.reset();
            canvas_->setEvent(event_);
            canvas_->setMap(std::move(answer),
                            "This pool has no block with an address at this "
                            "time. Click another time on the timeline.");
            present(shown, time);
        });
}

void AddressMapView::present(const server::PoolInfo& pool, server::Time time) {
    const server::AddressMap& map = canvas_->map();
    picker_->setLabel(displayText(pool.definition.name));
    QString when = showsPeak() ? "At its peak" : "At " + instantText(time, event_ ? 100 : 1000);
    if (event_) when += ": " + bytesText(event_->size) + (event_->isFree ? " freed" : " allocated");
    when_->setText(when);
    summary_->setText(map.segments.empty()
                          ? QString()
                          : dotted({QString("%1 used of %2 in %3")
                                        .arg(bytesText(map.usedBytes), bytesText(map.segmentBytes),
                                             counted(map.segments.size(), "segment")),
                                    map.largestHole.size == 0
                                        ? "no hole"
                                        : "largest hole " + bytesText(map.largestHole.size)}));
    caveat_->showText(dotted(
        {displayText(map.caveat),
         map.hasGuessedSegments ? "Segments are guessed from the blocks' addresses, so a hole may "
                                  "not be this pool's to use."
                                : ""}));
}

void AddressMapView::step(bool later) {
    if (!pool()) return;
    const server::PoolId id = pool()->definition.id;
    stepRunner_.run(
        Urgency::User,
        [id, later, time = instant()](const server::CapturePtr& capture,
                                      const std::stop_token& stop) {
            return server::adjacentEvent(*capture, id, time, later, stop);
        },
        [this, id](const std::optional<server::PoolEvent>& event) {
            if (!event) return;
            event_ = event;
            workspace_.selection.ask(poolAt(id, event->time));
        });
}

void AddressMapView::withBlock(
    server::BlockId id, QueryRunner& runner,
    const std::function<void(const std::optional<server::Block>&)>& use) {
    runner.cancel();
    if (id == 0) return use(std::nullopt);
    runner.run(
        Urgency::User,
        [id](const server::CapturePtr& capture, const std::stop_token& stop) {
            return server::findBlock(*capture, id, stop);
        },
        use);
}

}  // namespace tidemark::viewer
