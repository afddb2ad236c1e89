#include "viewer/window/dialogs.hpp"

#include <QDateTime>
#include <QFileDialog>
#include <QFileIconProvider>
#include <QLineEdit>
#include <QPointer>
#include <QProgressBar>
#include <QRegularExpression>

#include "viewer/start/progress_page.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

// A save that ends sooner shows no dialog.
constexpr std::chrono::milliseconds kQuickSave{200};

QFileDialog* fileDialog(QWidget* parent, const QString& title,
                        const std::function<void(const QString&)>& chosen) {
    const QStringList recent = recentCaptures();
    auto* dialog =
        new QFileDialog(parent, title, recent.empty() ? "" : QFileInfo(recent.front()).path(),
                        "Tidemark captures (*.tide);;All files (*)");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    static QFileIconProvider icons;
    dialog->setIconProvider(&icons);
    dialog->resize(820, 480);
    // Queued, so that the dialog is gone before the next one opens.
    QObject::connect(dialog, &QFileDialog::fileSelected, parent, chosen, Qt::QueuedConnection);
    return dialog;
}

// The app's name is the app's to choose, so it may not steer the path.
QString suggestedName(const Document& document) {
    if (!document.source().app) return document.source().name();
    static const QRegularExpression kUnsafe("[^A-Za-z0-9_-]+");
    return displayText(document.overview().process.name).left(64).replace(kUnsafe, "_") +
           QDateTime::currentDateTime().toString("-yyyyMMdd-hhmmss") + ".tide";
}

void saveWithProgress(QWidget* parent, Document& document, const QString& file,
                      const std::function<void()>& saved) {
    const QPointer progress = new Prompt(parent, "Saving the capture", displayText(file));
    progress->addContent(busyBar());
    progress->addButton("Cancel");
    QObject::connect(progress, &Prompt::finished, &document, &Document::cancelSave);
    QTimer::singleShot(kQuickSave, progress, &Prompt::open);
    document.save(file, [parent, progress, file, saved](const SaveOutcome& outcome) {
        delete progress;
        if (outcome.saved) {
            rememberCapture(file);
            saved();
        } else if (!outcome.error.isEmpty()) {
            showMessage(parent, "The capture was not saved", displayText(outcome.error));
        }
    });
}

}  // namespace

void askFileToOpen(QWidget* parent, const std::function<void(const QString&)>& chosen) {
    QFileDialog* dialog = fileDialog(parent, "Open a capture", chosen);
    dialog->setFileMode(QFileDialog::ExistingFile);
    dialog->open();
}

void askToken(QWidget* parent, const Source& source, const QString& refusal,
              const std::function<void(const Source&)>& retry) {
    auto* prompt = new Prompt(parent, "This app needs its token",
                              refusal + "\n\nEnter the TIDEMARK_TOKEN that it was started with.");
    auto* token = new QLineEdit;
    token->setAccessibleName("Token");
    token->setPlaceholderText("Token");
    token->setEchoMode(QLineEdit::Password);
    prompt->addContent(token);
    prompt->addButton("Cancel");
    prompt->addDefaultButton("Connect", [source, token, retry] {
        retry({.app = source.app, .token = token->text().toStdString()});
    });
    token->setFocus();
    prompt->open();
}

void askSaveOrDiscard(QWidget* parent, const Document& document, const std::function<void()>& save,
                      const std::function<void()>& discard) {
    const server::Overview& overview = document.overview();
    auto* prompt = new Prompt(parent, "Save this capture first?",
                              QString("The capture of %1 holds events that are in no file. If you "
                                      "discard it, they are gone.")
                                  .arg(displayText(overview.process.name)));
    prompt->addButton("Discard", discard);
    prompt->addButton("Cancel");
    prompt->addDefaultButton("Save…", save);
    prompt->open();
}

void saveCapture(QWidget* parent, Document& document, const std::function<void()>& saved) {
    QFileDialog* dialog =
        fileDialog(parent, "Save the capture",
                   [parent, alive = QPointer(&document), saved](const QString& file) {
                       if (alive) saveWithProgress(parent, *alive, file, saved);
                   });
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix("tide");
    dialog->selectFile(suggestedName(document));
    dialog->open();
}

}  // namespace tidemark::viewer
