#include "viewer/window/banners.hpp"

#include "server/output/report/question.hpp"
#include "viewer/widgets/choices.hpp"
#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

QBoxLayout* layOutBanner(QWidget& banner, const char* style, const QIcon& icon, Label* text) {
    setStyleName(banner, style);
    banner.setFixedHeight(30);
    QToolButton* mark = toolButton("compact");
    mark->setIcon(icon);
    mark->setFocusPolicy(Qt::NoFocus);
    mark->setAttribute(Qt::WA_TransparentForMouseEvents);
    QBoxLayout* layout = row(&banner, {12, 0, 12, 0}, 8);
    layout->addWidget(mark);
    layout->addWidget(text);
    return layout;
}

}  // namespace

QWidget* filterBanner(Workspace& workspace) {
    auto* banner = new QWidget;
    auto* text = new Label({}, Type::Small);
    QBoxLayout* layout =
        layOutBanner(*banner, "filtered", iconOf(Icon::Filter, &Colors::accent), text);
    layout->addWidget(chip("Clear the filter", {}, [&workspace] { workspace.lens.setFilter({}); }));
    layout->addStretch();
    layout->addWidget(
        new Label("The figures above and the minimap are not filtered.", Type::Small, Tone::Muted));
    banner->hide();
    QObject::connect(&workspace.lens, &Lens::filterChanged, banner, [&workspace, banner, text] {
        const server::Filter& filter = workspace.lens.filter();
        text->setText("Showing only " +
                      displayText(server::describe(*workspace.document.capture(), filter)));
        banner->setVisible(!filter.empty());
    });
    return banner;
}

WarningBanner::WarningBanner(const std::function<void()>& showAll)
    : text_(new Label({}, Type::Small)), more_(chip("Read all", {}, showAll)) {
    QToolButton* close = toolButton("compact");
    close->setIcon(iconOf(Icon::Close));
    close->setToolTip("Hide this. The status bar keeps it.");
    connect(close, &QToolButton::clicked, this, [this] {
        dismissed_ = count_;
        hide();
    });
    QBoxLayout* layout =
        layOutBanner(*this, "warned", iconOf(Icon::Warning, &Colors::highlight), text_);
    layout->addWidget(more_);
    layout->addStretch();
    layout->addWidget(close);
    hide();
}

void WarningBanner::setWarnings(const QStringList& warnings) {
    count_ = warnings.size();
    text_->setText(warnings.value(0));
    more_->setVisible(count_ > 1);
    setVisible(count_ > dismissed_);
}

}  // namespace tidemark::viewer
