// Opens a line of source in the user's own editor. The path comes from a capture, so it is only
// ever one argument to the program that the user named: no shell sees it, and it is never run.
#pragma once

#include <QStringList>
#include <functional>

class QWidget;

namespace tidemark::viewer {

struct SourcePlace {
    QString file;
    int line = 0;
};

// The program, then its arguments. In `setting`, %f stands for the file and %l for the line.
// Throws server::Error if the file could be taken for anything but a file to edit.
QStringList editorCommand(const QString& setting, const SourcePlace& place);

// Asks for the setting first, if there is none.
void openInEditor(QWidget* parent, const SourcePlace& place);
void askEditor(QWidget* parent, const std::function<void()>& chosen = {});

}  // namespace tidemark::viewer
