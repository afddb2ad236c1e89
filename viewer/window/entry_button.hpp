// The start page's button for a running app or a recent capture. Its words are not the button's
// text(), where '&' has a meaning.
#pragma once

#include <QAbstractButton>

#include "viewer/widgets/icons.hpp"

namespace tidemark::viewer {

class EntryButton : public QAbstractButton {
public:
    EntryButton(Icon icon, const QString& title, const QString& detail, QString aside);

protected:
    void paintEvent(QPaintEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    Icon icon_;
    QString title_;
    QString detail_;
    QString aside_;
};

}  // namespace tidemark::viewer
