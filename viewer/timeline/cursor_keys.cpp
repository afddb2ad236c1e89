#include "viewer/timeline/cursor_keys.hpp"

#include <QKeyEvent>

#include "server/query/address_map.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/wording/titles.hpp"

namespace tidemark::viewer {

namespace {

constexpr int kCursorStepsInView = 50;

struct Stepped {
    server::PoolEvent event;
    std::optional<server::Block> block;
};

bool isInScope(const protocol::PoolDef& pool, server::Scope scope) {
    if (scope.kind == server::Scope::Kind::Total) return true;
    return scope.key == (scope.kind == server::Scope::Kind::Place
                             ? pool.device
                             : static_cast<std::int32_t>(pool.id));
}

std::optional<Stepped> nearestEvent(const server::Capture& capture, server::Scope scope,
                                    server::Time time, bool later, const std::stop_token& stop) {
    std::optional<server::PoolEvent> nearest;
    for (const server::PoolInfo& pool : server::overviewOf(capture).pools) {
        if (!isInScope(pool.definition, scope)) continue;
        const auto event = server::adjacentEvent(capture, pool.definition.id, time, later, stop);
        if (event && (!nearest || (event->time < nearest->time) == later)) nearest = event;
    }
    if (!nearest) return std::nullopt;
    return Stepped{*nearest, server::findBlock(capture, nearest->block, stop)};
}

}  // namespace

CursorKeys::CursorKeys(TimelineView& view, Workspace& workspace)
    : QObject(&view), view_(view), workspace_(workspace), runner_(workspace.document) {
    view.installEventFilter(this);
}

bool CursorKeys::eventFilter(QObject*, QEvent* event) {
    return event->type() == QEvent::KeyPress && press(*static_cast<QKeyEvent*>(event));
}

bool CursorKeys::press(const QKeyEvent& event) {
    const server::TimeRange view = workspace_.navigator.view();
    const server::Time step = view.length() / kCursorStepsInView;
    const bool extends = event.modifiers().testFlag(Qt::ShiftModifier);
    switch (event.key()) {
        case Qt::Key_Left: moveTo(cursor() - step, extends); return true;
        case Qt::Key_Right: moveTo(cursor() + step, extends); return true;
        case Qt::Key_Home: moveTo(view.begin, extends); return true;
        case Qt::Key_End: moveTo(view.end, extends); return true;
        case Qt::Key_Up:
        case Qt::Key_Down: break;
        default: return false;
    }
    // With no instant to step from, these two scroll the tracks.
    const auto selected = workspace_.selection.questionTime(workspace_.document.overview());
    if (!selected || selected->length() > 0) return false;
    stepToEvent(event.key() == Qt::Key_Down);
    return true;
}

server::Time CursorKeys::cursor() const {
    const server::TimeRange view = workspace_.navigator.view();
    const auto selected = workspace_.selection.questionTime(workspace_.document.overview());
    if (!selected) return view.begin + view.length() / 2;
    return selected->end == anchor_ ? selected->begin : selected->end;
}

void CursorKeys::moveTo(server::Time time, bool extends) {
    Navigator& navigator = workspace_.navigator;
    Selection& selection = workspace_.selection;
    time = std::clamp(time, navigator.extent().begin, navigator.extent().end);
    const auto selected = selection.questionTime(workspace_.document.overview());
    if (!extends) {
        anchor_ = time;
    } else if (!selected || selected->end != anchor_) {
        anchor_ = selected ? selected->begin : cursor();
    }
    if (time == anchor_) {
        selection.ask(
            {server::BlockSet::Kind::LiveAtTime, {time, time}, selection.question().scope});
    } else {
        selection.askRange({std::min(time, anchor_), std::max(time, anchor_)});
    }
    navigator.pause();
    navigator.reveal({time, time});
}

void CursorKeys::stepToEvent(bool later) {
    runner_.run(
        Urgency::User,
        [scope = workspace_.selection.question().scope, time = cursor(), later](
            const server::CapturePtr& capture, const std::stop_token& stop) {
            return nearestEvent(*capture, scope, time, later, stop);
        },
        [this, later](const std::optional<Stepped>& found) {
            if (!found) return showToast(view_, later ? "No later event" : "No earlier event");
            const auto& [event, block] = *found;
            moveTo(event.time, false);
            workspace_.selection.setPick({.block = block});
            const std::uint64_t size =
                block ? ownSize(*workspace_.document.capture(), block->size, block->site)
                      : event.size;
            showToast(view_, bytesText(size) + (event.isFree ? " freed" : " allocated"));
        });
}

}  // namespace tidemark::viewer
