#include "viewer/details/source_section.hpp"

#include "server/query/frame_names.hpp"
#include "viewer/details/code_view.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

SourceSection::SourceSection(Document& document)
    : code_(new CodeView),
      edit_(chip("Edit", "Open this line in your editor (Ctrl+E)", [this] { edit(); })),
      runner_(document) {
    setHeading("Source");
    addControl(edit_);
    setBody(code_);
}

void SourceSection::edit() {
    if (place_ && !isHidden()) return openInEditor(window(), *place_);
    showToast(*window(), "First select something whose source is on this machine");
}

void SourceSection::setFrame(const server::SourceFrame& frame, std::int64_t startUnixNs) {
    runner_.run(
        Urgency::User,
        [frame, startUnixNs](const server::CapturePtr&, const std::stop_token&) {
            return readSource(frame, startUnixNs);
        },
        [this, frame](const SourceExcerpt& excerpt) {
            const QString location = displayText(server::shortLocation(frame));
            place_.reset();
            if (excerpt.absence.isEmpty())
                place_ = {QString::fromStdString(frame.file), excerpt.line};
            edit_->setVisible(place_.has_value());
            setHeading("Source", dotted({location, excerpt.stale ? "edited since the run" : ""}));
            explain(excerpt.absence);
            code_->setExcerpt(excerpt);
        });
}

}  // namespace tidemark::viewer
