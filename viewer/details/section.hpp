#pragma once

#include <QWidget>

namespace tidemark::viewer {

class Label;

// A heading over one part of the details.
class Section : public QWidget {
public:
    Section();

    void setHeading(const QString& heading, const QString& aside = {});
    QString aside() const;

protected:
    void setBody(QWidget* body);
    // Shows `text` in place of the body; with none, the body again.
    void explain(const QString& text);

private:
    Label* heading_;
    Label* aside_;
    Label* explanation_;
    QWidget* body_ = nullptr;
};

}  // namespace tidemark::viewer
