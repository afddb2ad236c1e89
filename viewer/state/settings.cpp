#include "viewer/state/settings.hpp"

#include <QFileInfo>
#include <QSettings>

#include "server/source/session/session.hpp"

namespace tidemark::viewer {
namespace {

constexpr int kMostRecent = 8;

std::optional<std::uint64_t> spoolBudgetOfThisRun;

}  // namespace

QByteArray rememberedSplit(const QString& name) {
    return QSettings().value("splits/" + name).toByteArray();
}

void rememberSplit(const QString& name, const QByteArray& state) {
    QSettings().setValue("splits/" + name, state);
}

bool rememberedDetailsShown() { return QSettings().value("details", true).toBool(); }
void rememberDetailsShown(bool shown) { QSettings().setValue("details", shown); }

QString rememberedEditor() { return QSettings().value("editor").toString(); }
void rememberEditor(const QString& command) { QSettings().setValue("editor", command); }

std::uint64_t spoolBudget() {
    if (spoolBudgetOfThisRun) return *spoolBudgetOfThisRun;
    bool isNumber = false;
    const std::uint64_t remembered = QSettings().value("keep").toULongLong(&isNumber);
    return isNumber ? remembered : server::kDefaultSpoolBytes;
}

void rememberSpoolBudget(std::uint64_t bytes) {
    spoolBudgetOfThisRun.reset();
    QSettings().setValue("keep", static_cast<qulonglong>(bytes));
}

void setSpoolBudgetForThisRun(std::uint64_t bytes) { spoolBudgetOfThisRun = bytes; }

QStringList recentCaptures() {
    QStringList files = QSettings().value("recent").toStringList();
    files.removeIf([](const QString& file) { return !QFileInfo::exists(file); });
    return files;
}

void rememberCapture(const QString& file) {
    const QString path = QFileInfo(file).absoluteFilePath();
    QStringList files = recentCaptures();
    files.removeAll(path);
    files.prepend(path);
    QSettings().setValue("recent", files.mid(0, kMostRecent));
}

}  // namespace tidemark::viewer
