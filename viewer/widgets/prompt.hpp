// A message with buttons, in plain text. open() shows it without blocking; it deletes itself.
#pragma once

#include <QDialog>
#include <functional>

class QBoxLayout;

namespace tidemark::viewer {

class Prompt : public QDialog {
public:
    Prompt(QWidget* parent, const QString& title, const QString& message);

    void open() override;
    void addContent(QWidget* content);
    // Each closes the prompt, and then calls `chosen`. Enter presses the default one.
    QPushButton* addButton(const QString& text, const std::function<void()>& chosen = {});
    void addDefaultButton(const QString& text, const std::function<void()>& chosen = {});

private:
    QBoxLayout* content_;
    QBoxLayout* buttons_;
};

void showMessage(QWidget* parent, const QString& title, const QString& message);
// A few words at the foot of `over`, which go by themselves.
void showToast(QWidget& over, const QString& text);

}  // namespace tidemark::viewer
