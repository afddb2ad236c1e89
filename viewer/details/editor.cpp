#include "viewer/details/editor.hpp"

#include <QFileInfo>
#include <QLineEdit>
#include <QProcess>

#include "server/base/error.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

QStringList editorCommand(const QString& setting, const SourcePlace& place) {
    if (!place.file.startsWith('/') || !QFileInfo(place.file).isFile())
        throw server::Error(place.file.toStdString() + " is not a file on this machine.");
    QStringList words = QProcess::splitCommand(setting);
    if (words.empty() || words.front().contains("%f"))
        throw server::Error("The editor's command must begin with a program.");
    if (!setting.contains("%f")) words.append("%f");
    for (QString& word : words) {
        // Such a word is a script for some interpreter, which would read the name as code.
        if (word.contains("%f") && word.contains(' '))
            throw server::Error("In the editor's command, %f may not stand in a quoted phrase.");
        word.replace("%l", QString::number(place.line)).replace("%f", place.file);
    }
    return words;
}

void openInEditor(QWidget* parent, const SourcePlace& place) {
    if (rememberedEditor().isEmpty())
        return askEditor(parent, [parent, place] { openInEditor(parent, place); });
    try {
        const QStringList words = editorCommand(rememberedEditor(), place);
        if (!QProcess::startDetached(words.front(), words.mid(1)))
            throw server::Error("There is no program " + words.front().toStdString() + " to run.");
    } catch (const server::Error& error) {
        auto* prompt =
            new Prompt(parent, "The editor was not opened", displayText(std::string(error.what())));
        prompt->addButton("Choose the editor…", [parent] { askEditor(parent); });
        prompt->addDefaultButton("OK");
        prompt->open();
    }
}

void askEditor(QWidget* parent, const std::function<void()>& chosen) {
    auto* prompt = new Prompt(parent, "Choose your editor",
                              "Give its command, with %f for the file and %l for the line:\n\n"
                              "code --goto %f:%l\nkate --line %l %f\nxterm -e vim +%l %f");
    auto* command = new QLineEdit(rememberedEditor());
    command->setAccessibleName("Editor");
    prompt->addContent(command);
    prompt->addButton("Cancel");
    prompt->addDefaultButton("Use it", [command, chosen] {
        rememberEditor(command->text().trimmed());
        if (chosen && !rememberedEditor().isEmpty()) chosen();
    });
    command->setFocus();
    prompt->open();
}

}  // namespace tidemark::viewer
