// The questions that the main window asks. None of them blocks.
#pragma once

#include <QWidget>
#include <functional>

#include "server/analysis/leaks/suppressions.hpp"
#include "viewer/state/open_job.hpp"

class QMenu;

namespace tidemark::viewer {

using FilesChosen = std::function<void(const QStringList&)>;

// A name for a new capture of a program, with no extension.
QString datedStem(const std::string& program);
// Asks where to put something that is made from the capture, which it may not replace.
void askDerivedFile(QWidget* parent, const Document& document, const QString& title,
                    const QString& kind, const QString& extension,
                    const std::function<void(const QString&)>& chosen);
void askCapturesToOpen(QWidget* parent, const QString& title, const FilesChosen& chosen);
// Says what is wrong with a file that cannot be read.
void askSuppressions(QWidget* parent, const std::function<void(server::Suppressions)>& loaded);
// One item for each format. `page` must not outlive the document.
void addExports(QMenu& menu, QWidget* page, Document& document);
void askToken(QWidget* parent, const QString& refusal,
              const std::function<void(const std::string&)>& retry);
void askThread(QWidget* parent, const server::CapturePtr& capture,
               const std::function<void(server::ThreadIndex)>& chosen);
// Offers to open or to discard what a viewer that crashed had received.
void askRecovery(QWidget* parent, const server::AbandonedCapture& capture,
                 const std::function<void(const Source&)>& open,
                 const std::function<void()>& discarded);
// These two are about all of `job`, if it is not null. `document` is then its first.
void askSaveOrDiscard(QWidget* parent, const Document& document, const OpenJob* job,
                      const std::function<void()>& save, const std::function<void()>& discard);
// Asks for a file and writes it, with progress. `saved` is called only if all went well.
void saveCapture(QWidget* parent, Document& document, OpenJob* job,
                 const std::function<void()>& saved);
void showShortcutSheet(QWidget* parent);

}  // namespace tidemark::viewer
