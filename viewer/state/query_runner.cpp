#include "viewer/state/query_runner.hpp"

#include <QElapsedTimer>
#include <QPointer>
#include <QSemaphore>
#include <QThread>
#include <ctime>

#include "viewer/state/threads.hpp"

namespace tidemark::viewer {
namespace {

// A query rests this many times as long as it ran, which leaves the cores to the app.
constexpr int kRestPerWork = 3;
// If each move cancelled at once, a query longer than a frame would show nothing during a drag.
constexpr std::chrono::milliseconds kGraceAfterMove{60};

// A query that ends within this spreads over no other threads.
constexpr std::chrono::milliseconds kQuickQuery{100};

std::chrono::nanoseconds threadTime() {
    timespec now{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// While the view moves, every track asks at every frame. Together they leave a core to painting.
QSemaphore& coresForMoves() {
    static QSemaphore cores(std::max(QThread::idealThreadCount() - 1, 1));
    return cores;
}

}  // namespace

QueryRunner::QueryRunner(Document& document, std::chrono::milliseconds leastRest,
                         std::chrono::milliseconds longestRest)
    : document_(document), leastRest_(leastRest), longestRest_(longestRest) {
    rest_.setSingleShot(true);
    connect(&rest_, &QTimer::timeout, this, &QueryRunner::startNext);
    grace_.setSingleShot(true);
    connect(&grace_, &QTimer::timeout, this, [this] { stop_.request_stop(); });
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
    if (urgency == Urgency::Move && running_ && !grace_.isActive()) grace_.start(kGraceAfterMove);
    if (urgency != Urgency::Live || !document_.live()) {
        nextIsUrgent_ = true;
        setDue(true);
    }
    next_ = std::move(job);
    if (urgency == Urgency::Move) {
        next_ = [move = std::move(next_)](const std::stop_token& stop) {
            coresForMoves().acquire();
            const QSemaphoreReleaser release(coresForMoves());
            return move(stop);
        };
    }
    startNext();
}

void QueryRunner::startNext() {
    if (running_ || !next_ || (rest_.isActive() && !nextIsUrgent_)) return;
    running_ = true;
    nextIsUrgent_ = false;
    stop_ = {};
    runInBackground(
        [self = QPointer(this), job = std::exchange(next_, nullptr), stop = stop_.get_token()] {
            QElapsedTimer clock;
            clock.start();
            const std::chrono::nanoseconds before = threadTime();
            Delivery delivery;
            try {
                delivery = job(stop);
            } catch (const server::Cancelled&) {
                delivery = [] {};
            } catch (const std::exception& error) {
                delivery = [self, message = QString::fromUtf8(error.what())] {
                    self->document_.setQueryFault(message);
                    if (self->onFailed) self->onFailed(message);
                };
            }
            // Time spent waiting for a core must not make a live graph rest, and lag, for longer.
            std::chrono::milliseconds cost(clock.elapsed());
            if (cost < kQuickQuery) cost = duration_cast<decltype(cost)>(threadTime() - before);
            runOnUiThread([self, delivery = std::move(delivery), cost] {
                if (self) self->finish(delivery, cost);
            });
        });
}

void QueryRunner::finish(const Delivery& delivery, std::chrono::milliseconds cost) {
    if (!stop_.stop_requested()) delivery();
    running_ = false;
    grace_.stop();
    setDue(nextIsUrgent_);
    rest_.start(std::clamp(cost * kRestPerWork, leastRest_, longestRest_));
    startNext();
}

void QueryRunner::setDue(bool due) {
    document_.countAnswersDue(int{due} - int{due_});
    due_ = due;
}

void releaseInBackground(std::shared_ptr<const void> answer) {
    if (answer) runInBackground([answer = std::move(answer)] {});
}

}  // namespace tidemark::viewer
