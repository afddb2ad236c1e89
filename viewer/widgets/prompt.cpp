#include "viewer/widgets/prompt.hpp"

#include <QPushButton>
#include <QTimer>

#include "viewer/widgets/controls.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kTextWidth = 420;
constexpr std::chrono::milliseconds kToastTime{1800};

}  // namespace

Prompt::Prompt(QWidget* parent, const QString& title, const QString& message)
    : QDialog(parent), content_(column(nullptr, {}, 10)), buttons_(row(nullptr, {}, 8)) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle("Tidemark");

    Label* heading = paragraph(title, Type::Title, Tone::Normal);
    heading->setMinimumWidth(kTextWidth);
    content_->addWidget(heading);
    if (!message.isEmpty()) {
        Label* body = paragraph(message, Type::Body);
        body->setFixedWidth(kTextWidth);
        body->setTextInteractionFlags(Qt::TextSelectableByMouse);
        content_->addWidget(body);
    }
    buttons_->addStretch();

    QBoxLayout* layout = column(this, {24, 22, 24, 20}, 22);
    layout->setSizeConstraint(QLayout::SetFixedSize);
    layout->addLayout(content_);
    layout->addLayout(buttons_);
}

// It is centred by the size that it has when it is shown.
void Prompt::open() {
    ensurePolished();
    layout()->activate();
    adjustSize();
    QDialog::open();
}

void Prompt::addContent(QWidget* content) { content_->addWidget(content); }

QPushButton* Prompt::addButton(const QString& text, const std::function<void()>& chosen) {
    auto* button = new QPushButton(text);
    buttons_->addWidget(button);
    connect(button, &QPushButton::clicked, this, [this, chosen] {
        accept();
        if (chosen) chosen();
    });
    return button;
}

void Prompt::addDefaultButton(const QString& text, const std::function<void()>& chosen) {
    QPushButton* button = addButton(text, chosen);
    button->setDefault(true);
    button->setFocus();
}

void showMessage(QWidget* parent, const QString& title, const QString& message) {
    auto* prompt = new Prompt(parent, title, message);
    prompt->addDefaultButton("OK");
    prompt->open();
}

void showToast(QWidget& over, const QString& text) {
    QWidget* window = over.window();
    delete window->findChild<QLabel*>("toast");
    auto* toast = new Label(text, Type::Small);
    toast->setObjectName("toast");
    toast->setParent(window);
    toast->setAttribute(Qt::WA_TransparentForMouseEvents);
    toast->adjustSize();
    const QWidget& place = over.isVisible() ? over : *window;
    toast->move(place.mapTo(window, QPoint((place.width() - toast->width()) / 2,
                                           place.height() - toast->height() - 16)));
    toast->show();
    QTimer::singleShot(kToastTime, toast, &QObject::deleteLater);
}

}  // namespace tidemark::viewer
