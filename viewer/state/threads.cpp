#include "viewer/state/threads.hpp"

#include <QCoreApplication>
#include <QThreadPool>
#include <mutex>

namespace tidemark::viewer {
namespace {

// More threads than cores, so that a quick query never queues behind slow ones.
constexpr int kThreads = 16;

// The sender holds it while it gives a task to Qt, and the receiver takes it before it reads the
// task. Qt's own locks order the two already, but only this one is visible to ThreadSanitizer.
std::mutex handOverMutex;

auto afterHandOver(std::function<void()> task) {
    return [task = std::move(task)] {
        { const std::lock_guard lock(handOverMutex); }
        task();
    };
}

QThreadPool& workers() {
    static QThreadPool* const pool = [] {
        auto* created = new QThreadPool(QCoreApplication::instance());
        created->setMaxThreadCount(kThreads);
        return created;
    }();
    return *pool;
}

}  // namespace

void runInBackground(std::function<void()> task) {
    const std::lock_guard lock(handOverMutex);
    workers().start(afterHandOver(std::move(task)));
}

void runOnUiThread(std::function<void()> task) { runOnUiThread(workers(), std::move(task)); }

void runOnUiThread(QObject& context, std::function<void()> task) {
    const std::lock_guard lock(handOverMutex);
    QMetaObject::invokeMethod(&context, afterHandOver(std::move(task)), Qt::QueuedConnection);
}

}  // namespace tidemark::viewer
