// Carries out --screenshot, which saves a picture of the window without a display.
#pragma once

#include <QString>

namespace tidemark::viewer {

class MainWindow;

// Runs the event loop until all is drawn, with the first row of the list picked, and saves the
// window. Throws server::Error if its capture cannot be opened or the picture cannot be written.
void takeScreenshot(MainWindow& window, bool awaitsCapture, const QString& file);

}  // namespace tidemark::viewer
