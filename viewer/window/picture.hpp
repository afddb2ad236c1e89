// Pictures of the window or of a part of it, as PNG.
#pragma once

#include "viewer/state/document.hpp"

class QPixmap;
class QWidget;

namespace tidemark::viewer {

// Throws server::Error, and then leaves an existing file as it was. The picture gets the
// mode of its `sources`.
void writePicture(const QPixmap& picture, const QString& file, const server::Paths& sources);
// Takes the picture now, and asks where to put it.
void savePicture(QWidget& subject, const Document& document);

}  // namespace tidemark::viewer
