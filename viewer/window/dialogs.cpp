#include "viewer/window/dialogs.hpp"

#include <QDateTime>
#include <QFileDialog>
#include <QFileIconProvider>
#include <QHeaderView>
#include <QLineEdit>
#include <QPointer>
#include <QProgressBar>
#include <QRegularExpression>
#include <QTreeView>

#include "server/base/error.hpp"
#include "viewer/state/settings.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/progress_page.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

// A save that ends sooner shows no dialog.
constexpr std::chrono::milliseconds kQuickSave{200};

void saveWithProgress(QWidget* parent, Document& document, OpenJob* job, const QString& file,
                      const std::function<void()>& saved) {
    const QPointer progress = new Prompt(parent, "Saving the capture", displayText(file));
    progress->addContent(busyBar());
    progress->addButton("Cancel");
    QObject::connect(progress, &Prompt::finished, &document, &Document::cancelSave);
    QTimer::singleShot(kQuickSave, progress, &Prompt::open);
    const auto done = [parent, progress, file, saved](const SaveOutcome& outcome) {
        delete progress;
        if (outcome.saved) {
            rememberCapture(file);
            saved();
        } else if (!outcome.error.isEmpty()) {
            showMessage(parent, "The capture was not saved", displayText(outcome.error));
        }
    };
    if (job)
        job->save(file, done);
    else
        document.save(file, done);
}

// Qt's own dialog would cut sizes and dates short. The desktop's has no such view.
void fitFileColumns(const QFileDialog& dialog) {
    constexpr int kTypeColumn = 2;
    const auto* files = dialog.findChild<QTreeView*>();
    if (!files) return;
    QHeaderView& header = *files->header();
    header.setStretchLastSection(false);
    header.setSectionResizeMode(QHeaderView::ResizeToContents);
    header.setSectionResizeMode(0, QHeaderView::Stretch);
    header.hideSection(kTypeColumn);
}

// It starts in the folder of the last capture, and is yet to be opened.
QFileDialog* fileDialog(QWidget* parent, const QString& title, const QString& filters,
                        const FilesChosen& chosen) {
    const QStringList recent = recentCaptures();
    auto* dialog =
        new QFileDialog(parent, title, recent.empty() ? "" : QFileInfo(recent.front()).path(),
                        filters + ";;All files (*)");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    static QFileIconProvider icons;
    dialog->setIconProvider(&icons);
    dialog->resize(820, 480);
    fitFileColumns(*dialog);
    // Queued, so that the dialog is gone before the next one opens.
    QObject::connect(dialog, &QFileDialog::filesSelected, parent, chosen, Qt::QueuedConnection);
    return dialog;
}

QString suggestedStem(const Document& document) {
    if (!document.source().app && !document.source().recovered)
        return QFileInfo(document.source().file).completeBaseName();
    return datedStem(document.overview().process.name);
}

}  // namespace

// The app's name is the app's to choose, so it may not steer the path.
QString datedStem(const std::string& program) {
    static const QRegularExpression kUnsafe("[^A-Za-z0-9_-]+");
    return displayText(program).left(64).replace(kUnsafe, "_") +
           QDateTime::currentDateTime().toString("-yyyyMMdd-hhmmss");
}

void askDerivedFile(QWidget* parent, const Document& document, const QString& title,
                    const QString& kind, const QString& extension,
                    const std::function<void(const QString&)>& chosen) {
    const auto check = [parent, chosen, source = document.source()](const QStringList& files) {
        if (!source.isFile(files.front())) return chosen(files.front());
        showMessage(parent->window(), "Nothing was written", "That file is the capture itself.");
    };
    QFileDialog* dialog = fileDialog(parent, title, kind + " (*" + extension + ")", check);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(extension);
    dialog->selectFile(suggestedStem(document) + extension);
    dialog->open();
}

void askCapturesToOpen(QWidget* parent, const QString& title, const FilesChosen& chosen) {
    QFileDialog* dialog =
        fileDialog(parent, title,
                   "Captures and other tools' files (*.tide *.pickle *.pkl *.json "
                   "*.jsonl *.csv *.gz *.zst *.db *.sqlite *.log *.txt);;"
                   "Tidemark captures (*.tide)",
                   chosen);
    dialog->setFileMode(QFileDialog::ExistingFiles);
    dialog->open();
}

void askSuppressions(QWidget* parent, const std::function<void(server::Suppressions)>& loaded) {
    const auto read = [parent, loaded](const QStringList& files) {
        std::vector<std::filesystem::path> paths;
        for (const QString& file : files) paths.emplace_back(file.toStdString());
        try {
            loaded(server::readSuppressions(paths));
        } catch (const server::Error& error) {
            showMessage(parent, "The suppressions were not loaded",
                        displayText(std::string(error.what())));
        }
    };
    QFileDialog* dialog =
        fileDialog(parent, "Load suppressions", "Suppressions (*.supp *.txt)", read);
    dialog->setFileMode(QFileDialog::ExistingFiles);
    dialog->open();
}

void askToken(QWidget* parent, const QString& refusal,
              const std::function<void(const std::string&)>& retry) {
    auto* prompt = new Prompt(parent, "This app needs its token", refusal);
    auto* token = new QLineEdit;
    token->setAccessibleName("Token");
    token->setPlaceholderText("Token");
    token->setEchoMode(QLineEdit::Password);
    prompt->addContent(token);
    prompt->addButton("Cancel");
    prompt->addDefaultButton("Connect", [token, retry] { retry(token->text().toStdString()); });
    token->setFocus();
    prompt->open();
}

void askRecovery(QWidget* parent, const server::AbandonedCapture& capture,
                 const std::function<void(const Source&)>& open,
                 const std::function<void()>& discarded) {
    const QDateTime when = QDateTime::fromMSecsSinceEpoch(capture.modifiedUnixNs / 1'000'000);
    auto* prompt = new Prompt(
        parent, "A capture was recovered",
        QString("A viewer ended on %1 before it saved its capture of %2 (%3). Until you save or "
                "discard it, it is on the start page.")
            .arg(when.toString("d MMM 'at' hh:mm"), displayText(capture.process.name),
                 bytesText(capture.bytes)));
    prompt->addButton("Discard", [capture, discarded] {
        server::discard(capture);
        discarded();
    });
    prompt->addButton("Later");
    prompt->addDefaultButton("Open", [capture, open] {
        open({.file = QString::fromStdString(capture.path.string()), .recovered = capture});
    });
    prompt->open();
}

void askSaveOrDiscard(QWidget* parent, const Document& document, const OpenJob* job,
                      const std::function<void()>& save, const std::function<void()>& discard) {
    const server::Overview& overview = document.overview();
    auto* prompt =
        new Prompt(parent, "Save this capture first?",
                   QString("The capture of %1%2 holds events that are in no file. If you "
                           "discard it, they are gone.")
                       .arg(displayText(overview.process.name),
                            job ? " and the other processes of its job" : ""));
    prompt->addButton("Discard", [&document, discard] {
        document.discardRecovered();
        discard();
    });
    prompt->addButton("Cancel");
    prompt->addDefaultButton("Save…", save);
    prompt->open();
}

void saveCapture(QWidget* parent, Document& document, OpenJob* job,
                 const std::function<void()>& saved) {
    QFileDialog* dialog =
        fileDialog(parent, "Save the capture", "Tidemark captures (*.tide)",
                   [parent, alive = QPointer(&document), job = QPointer(job),
                    saved](const QStringList& files) {
                       if (alive) saveWithProgress(parent, *alive, job, files.front(), saved);
                   });
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix("tide");
    dialog->selectFile(suggestedStem(document) + ".tide");
    dialog->open();
}

}  // namespace tidemark::viewer
