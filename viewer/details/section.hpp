// A heading over one part of the details.
#pragma once

#include <QWidget>

class QBoxLayout;

namespace tidemark::viewer {

class Label;

class Section : public QWidget {
public:
    Section();

    void setHeading(const QString& heading, const QString& aside = {});
    QString aside() const;

protected:
    // At the end of the heading's line.
    void addControl(QWidget* control);
    void setBody(QWidget* body);
    // Shows `text` in place of the body; with none, the body again.
    void explain(const QString& text);

private:
    QBoxLayout* top_;
    Label* heading_;
    Label* aside_;
    Label* explanation_;
    QWidget* body_ = nullptr;
};

}  // namespace tidemark::viewer
