#include "viewer/widgets/choices.hpp"

#include <QButtonGroup>
#include <QMenu>
#include <QPainter>

#include "viewer/widgets/controls.hpp"
#include "viewer/widgets/icons.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kButtonHeight = 26;
constexpr int kButtonMargin = 6;
constexpr int kChevronRoom = 22;

}  // namespace

MenuButton::MenuButton(const QString& purpose, Type type, const std::function<void(QMenu&)>& fill)
    : type_(type) {
    setAccessibleName(purpose);
    setToolTip(purpose);
    setFocusPolicy(Qt::TabFocus);
    setAttribute(Qt::WA_Hover);
    setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
    setPopupMode(InstantPopup);
    setMenu(new QMenu(this));
    fillOnShow(*menu(), fill);
}

void MenuButton::openMenu() {
    menu()->popup(mapToGlobal(rect().bottomLeft()));
    const QList<QAction*> items = menu()->actions();
    const auto checked = std::find_if(items.begin(), items.end(), std::mem_fn(&QAction::isChecked));
    menu()->setActiveAction(checked == items.end() ? items.value(0) : *checked);
}

void MenuButton::setLabel(const QString& label) {
    if (std::exchange(label_, label) == label) return;
    setAccessibleDescription(label);
    updateGeometry();
    update();
}

QSize MenuButton::sizeHint() const {
    return {qRound(textWidth(label_, type_)) + kButtonMargin + kChevronRoom, kButtonHeight};
}

QSize MenuButton::minimumSizeHint() const { return sizeHint().boundedTo({120, kButtonHeight}); }

void MenuButton::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    paintHover(painter, *this, 6);
    paintText(painter, rect().adjusted(kButtonMargin, 0, -kChevronRoom, 0), label_, type_,
              colors().text);
    paintIcon(painter, Icon::Down, {width() - kChevronRoom + 4, height() / 2 - 6, 12, 12},
              colors().muted);
}

Segments::Segments(const QString& purpose, const QStringList& names,
                   const std::function<void(int)>& chosen)
    : group_(new QButtonGroup(this)),
      buttons_(new QWidget),
      menu_(new MenuButton(purpose, Type::Small, [this](QMenu& menu) {
          for (QAbstractButton* button : group_->buttons())
              addChoice(menu, button->text(), button->isChecked(), [button] { button->click(); });
      })) {
    QBoxLayout* both = row(this);
    both->addWidget(buttons_);
    both->addWidget(menu_);
    menu_->hide();
    QBoxLayout* layout = row(buttons_, {}, 1);
    for (int index = 0; const QString& name : names) {
        QToolButton* button = toolButton("segment");
        button->setText(name);
        button->setFont(fontOf(Type::Small));
        button->setCheckable(true);
        group_->addButton(button, index++);
        layout->addWidget(button);
    }
    setCurrent(0);
    connect(group_, &QButtonGroup::idClicked, this, chosen);
}

void Segments::setCurrent(int index) {
    group_->button(index)->setChecked(true);
    menu_->setLabel(group_->button(index)->text());
}

void Segments::setCompact(bool compact) {
    buttons_->setHidden(compact);
    menu_->setHidden(!compact);
}

void fillOnShow(QMenu& menu, const std::function<void(QMenu&)>& fill) {
    QObject::connect(&menu, &QMenu::aboutToShow, &menu, [&menu, fill] {
        menu.clear();
        qDeleteAll(menu.findChildren<QMenu*>(Qt::FindDirectChildrenOnly));
        fill(menu);
    });
}

QString menuText(const QString& text) {
    constexpr qsizetype kLongestItem = 80;
    QString shown = text.size() > kLongestItem ? text.left(kLongestItem) + "…" : text;
    return shown.replace('&', "&&");
}

QAction* addChoice(QMenu& menu, const QString& text, bool checked,
                   const std::function<void()>& chosen) {
    QAction* action = menu.addAction(menuText(text), &menu, chosen);
    action->setCheckable(true);
    action->setChecked(checked);
    return action;
}

QToolButton* chip(const QString& text, const QString& tip, const std::function<void()>& clicked) {
    QToolButton* button = toolButton("chip");
    button->setText(text);
    button->setFont(fontOf(Type::Caption));
    button->setToolTip(tip);
    QObject::connect(button, &QToolButton::clicked, button, clicked);
    return button;
}

}  // namespace tidemark::viewer
