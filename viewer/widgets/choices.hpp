// Ways to choose one thing of a few.
#pragma once

#include <QToolButton>
#include <functional>

#include "viewer/widgets/theme.hpp"

class QButtonGroup;

namespace tidemark::viewer {

// Plain text with a chevron. Its menu is filled anew each time that it opens.
class MenuButton : public QToolButton {
public:
    MenuButton(const QString& purpose, Type type, const std::function<void(QMenu&)>& fill);

    // For a key: the item that is checked is the current one.
    void openMenu();
    void setLabel(const QString& label);
    const QString& label() const { return label_; }
    QSize sizeHint() const override;
    QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    Type type_;
    QString label_;
};

// Buttons side by side, of which one is down.
class Segments : public QWidget {
public:
    Segments(const QString& purpose, const QStringList& names,
             const std::function<void(int)>& chosen);

    void setCurrent(int index);
    // While compact, a menu takes their place.
    void setCompact(bool compact);

private:
    QButtonGroup* group_;
    QWidget* buttons_;
    MenuButton* menu_;
};

void fillOnShow(QMenu& menu, const std::function<void(QMenu&)>& fill);
// Qt takes an ampersand in a menu or on a button for the mark of a shortcut.
QString menuText(const QString& text);
QAction* addChoice(QMenu& menu, const QString& text, bool checked,
                   const std::function<void()>& chosen);
// A small tinted button.
QToolButton* chip(const QString& text, const QString& tip, const std::function<void()>& clicked);

}  // namespace tidemark::viewer
