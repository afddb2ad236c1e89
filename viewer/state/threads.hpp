// The two ways in which work passes between the UI thread and other threads. Use these in place of
// Qt's own, since ThreadSanitizer cannot see the locks inside Qt.
#pragma once

#include <functional>

class QObject;

namespace tidemark::viewer {

void runInBackground(std::function<void()> task);
// For a task of runInBackground(), to deliver its result.
void runOnUiThread(std::function<void()> task);
// Runs `task` from the event loop, unless `context` is destroyed first.
void runOnUiThread(QObject& context, std::function<void()> task);

}  // namespace tidemark::viewer
