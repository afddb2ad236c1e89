// The questions that the main window asks. None of them blocks.
#pragma once

#include <QWidget>
#include <functional>

#include "viewer/state/document.hpp"

namespace tidemark::viewer {

void askFileToOpen(QWidget* parent, const std::function<void(const QString&)>& chosen);
void askToken(QWidget* parent, const Source& source, const QString& refusal,
              const std::function<void(const Source&)>& retry);
void askSaveOrDiscard(QWidget* parent, const Document& document, const std::function<void()>& save,
                      const std::function<void()>& discard);
// Asks for a file and writes it, with progress. `saved` is called only if all went well.
void saveCapture(QWidget* parent, Document& document, const std::function<void()>& saved);
void showShortcutSheet(QWidget* parent);

}  // namespace tidemark::viewer
