#include "viewer/details/section.hpp"

#include "viewer/widgets/controls.hpp"

namespace tidemark::viewer {

Section::Section()
    : top_(row(nullptr, {16, 8, 16, 5}, 10)),
      heading_(new Label({}, Type::Strong)),
      aside_(new Label({}, Type::Small, Tone::Muted)),
      explanation_(paragraph({})) {
    top_->addWidget(heading_);
    top_->addStretch();
    top_->addWidget(aside_);
    explanation_->setContentsMargins(16, 0, 16, 8);
    explanation_->setAlignment(Qt::AlignTop);
    explanation_->hide();

    QWidget* rule = styledBox("rule");
    rule->setFixedHeight(1);
    QBoxLayout* layout = column(this);
    layout->addWidget(rule);
    layout->addLayout(top_);
    layout->addWidget(explanation_, 1);
}

void Section::setHeading(const QString& heading, const QString& aside) {
    heading_->setText(heading);
    aside_->setText(aside);
}

QString Section::aside() const { return aside_->text(); }

void Section::addControl(QWidget* control) { top_->addWidget(control); }

void Section::setBody(QWidget* body) {
    body_ = body;
    body->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    body->setMinimumHeight(44);
    static_cast<QBoxLayout*>(layout())->addWidget(body, 1);
}

void Section::explain(const QString& text) {
    explanation_->showText(text);
    body_->setVisible(text.isEmpty());
}

}  // namespace tidemark::viewer
