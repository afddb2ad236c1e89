#include "viewer/window/picture.hpp"

#include <QBuffer>

#include "server/base/error.hpp"
#include "server/base/output_file.hpp"
#include "viewer/widgets/prompt.hpp"
#include "viewer/window/dialogs.hpp"
#include "viewer/wording/text.hpp"

namespace tidemark::viewer {

void writePicture(const QPixmap& picture, const QString& file, const server::Paths& sources) {
    QBuffer png;
    if (!picture.save(&png, "png")) throw server::Error("the picture is too large to encode");
    server::OutputFile output(file.toStdString(), server::OutputFile::Kind::Picture, sources);
    output.append({reinterpret_cast<const std::uint8_t*>(png.data().constData()),
                   static_cast<std::size_t>(png.size())});
    output.commit();
}

void savePicture(QWidget& subject, const Document& document) {
    const auto write = [&subject, picture = subject.grab(),
                        sources = filesOf({document.source()})](const QString& file) {
        try {
            writePicture(picture, file, sources);
            showToast(subject, "Saved " + displayText(file.section('/', -1)));
        } catch (const server::Error& error) {
            showMessage(subject.window(), "The picture was not saved",
                        displayText(std::string(error.what())));
        }
    };
    askDerivedFile(&subject, document, "Save a picture", "PNG pictures", ".png", write);
}

}  // namespace tidemark::viewer
