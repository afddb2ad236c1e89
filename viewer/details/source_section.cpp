#include "viewer/details/source_section.hpp"

#include "server/text/format.hpp"
#include "viewer/details/code_view.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {

SourceSection::SourceSection(Document& document) : code_(new CodeView), runner_(document) {
    setHeading("Source");
    setBody(code_);
}

void SourceSection::setFrame(const server::SourceFrame& frame) {
    runner_.run(
        Urgency::User,
        [frame](const server::CapturePtr& capture, const std::stop_token&) {
            return readSource(frame, server::overviewOf(*capture).process.startUnixNs);
        },
        [this, location = displayText(server::shortLocation(frame))](const SourceExcerpt& excerpt) {
            setHeading("Source", dotted({location, excerpt.stale ? "edited since the run" : ""}));
            explain(excerpt.absence);
            code_->setExcerpt(excerpt);
        });
}

}  // namespace tidemark::viewer
