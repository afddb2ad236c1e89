#include "viewer/details/source_file.hpp"

#include <QDateTime>
#include <QFileInfo>

#include "viewer/wording/text.hpp"

namespace tidemark::viewer {
namespace {

constexpr qint64 kLargestFile = 16 << 20;
constexpr int kContextLines = 80;
constexpr qsizetype kLongestLine = 400;

SourceExcerpt absent(const QString& reason) { return {.absence = reason}; }

}  // namespace

SourceExcerpt readSource(const server::SourceFrame& frame, std::int64_t appStartUnixNs) {
    if (frame.file.empty() || frame.line == 0) {
        return absent(
            "This frame has no file and line. Build its code with -g, or install the library's "
            "debug symbols.");
    }
    const QString name = displayText(frame.file);
    const QFileInfo info(QString::fromStdString(frame.file));
    if (!frame.file.starts_with('/') || !info.exists())
        return absent(name + " is not on this machine.");
    // The kernel's endless files claim to be empty.
    if (!info.isFile() || info.size() == 0) return absent(name + " is not a source file.");
    if (info.size() > kLargestFile)
        return absent(name + " is too large to show. The limit is 16 MiB.");
    QFile file(info.filePath());
    if (!file.open(QFile::ReadOnly)) return absent(name + " cannot be read: " + file.errorString());

    const QByteArray text = file.read(info.size());
    SourceExcerpt excerpt;
    excerpt.line = static_cast<int>(std::min<qint64>(frame.line, kLargestFile));
    excerpt.firstLine = std::max(excerpt.line - kContextLines, 1);
    excerpt.stale = info.lastModified().toMSecsSinceEpoch() > appStartUnixNs / 1'000'000;
    qsizetype start = 0;
    for (int line = 1; line <= excerpt.line + kContextLines && start < text.size(); ++line) {
        const qsizetype newline = text.indexOf('\n', start);
        const qsizetype end = newline < 0 ? text.size() : newline;
        if (line >= excerpt.firstLine) {
            QString shown = QString::fromUtf8(text.mid(start, std::min(end - start, kLongestLine)));
            excerpt.lines.append(displayText(shown.remove('\r').replace('\t', "    ")));
        }
        start = end + 1;
    }
    if (excerpt.firstLine + excerpt.lines.size() <= excerpt.line) {
        return absent(name + " has no such line. It has changed since the app was built.");
    }
    return excerpt;
}

}  // namespace tidemark::viewer
