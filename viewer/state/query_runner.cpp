#include "viewer/state/query_runner.hpp"

#include <QCoreApplication>
#include <QElapsedTimer>
#include <QPointer>
#include <QThreadPool>

namespace tidemark::viewer {
namespace {

// More threads than cores, so that a quick query never queues behind slow ones.
constexpr int kThreads = 16;
// A query rests this many times as long as it ran, which leaves the cores to the app.
constexpr int kRestPerWork = 3;

QThreadPool& workers() {
    static QThreadPool* const pool = [] {
        auto* created = new QThreadPool(QCoreApplication::instance());
        created->setMaxThreadCount(kThreads);
        return created;
    }();
    return *pool;
}

}  // namespace

QueryRunner::QueryRunner(Document& document, std::chrono::milliseconds leastRest,
                         std::chrono::milliseconds longestRest)
    : document_(document), leastRest_(leastRest), longestRest_(longestRest) {
    rest_.setSingleShot(true);
    connect(&rest_, &QTimer::timeout, this, &QueryRunner::startNext);
}

QueryRunner::~QueryRunner() { cancel(); }

void QueryRunner::cancel() {
    stop_.request_stop();
    next_ = nullptr;
    nextIsUrgent_ = false;
    setDue(false);
}

void QueryRunner::submit(Urgency urgency, Job job) {
    if (urgency == Urgency::User) stop_.request_stop();
    if (urgency == Urgency::User || !document_.live()) {
        nextIsUrgent_ = true;
        setDue(true);
    }
    next_ = std::move(job);
    startNext();
}

void QueryRunner::startNext() {
    if (running_ || !next_ || (rest_.isActive() && !nextIsUrgent_)) return;
    running_ = true;
    nextIsUrgent_ = false;
    stop_ = {};
    workers().start(
        [self = QPointer(this), job = std::exchange(next_, nullptr), stop = stop_.get_token()] {
            QElapsedTimer clock;
            clock.start();
            Delivery delivery;
            try {
                delivery = job(stop);
            } catch (const server::Cancelled&) {
                delivery = [] {};
            } catch (const std::exception& error) {
                delivery = [self, message = QString::fromUtf8(error.what())] {
                    self->document_.setQueryFault(message);
                };
            }
            const std::chrono::milliseconds cost(clock.elapsed());
            QMetaObject::invokeMethod(
                &workers(),
                [self, delivery = std::move(delivery), cost] {
                    if (self) self->finish(delivery, cost);
                },
                Qt::QueuedConnection);
        });
}

void QueryRunner::finish(const Delivery& delivery, std::chrono::milliseconds cost) {
    if (!stop_.stop_requested()) delivery();
    running_ = false;
    setDue(nextIsUrgent_);
    rest_.start(std::clamp(cost * kRestPerWork, leastRest_, longestRest_));
    startNext();
}

void QueryRunner::setDue(bool due) {
    document_.countAnswersDue(int{due} - int{due_});
    due_ = due;
}

}  // namespace tidemark::viewer
