// Runs one question at a time off the UI thread, and hands its answer back on it.
#pragma once

#include "viewer/state/document.hpp"

namespace tidemark::viewer {

enum class Urgency {
    User,  // the question changed: the one that is running is cancelled
    Move,  // only the view moved: the one that is running may finish if it is quick
    Live,  // only the data changed: it waits its turn, so that a slow query still finishes
};

class QueryRunner : public QObject {
public:
    // Between live updates it rests for a few times as long as the last one took, within limits.
    explicit QueryRunner(Document& document, std::chrono::milliseconds leastRest = {},
                         std::chrono::milliseconds longestRest = std::chrono::seconds(1));
    ~QueryRunner() override;

    // `work(capture, stop)` may outlive the runner, so it must own all that it uses.
    // `done(answer)` is not called once the runner is gone.
    template <class Work, class Done>
    void run(Urgency urgency, Work work, Done done) {
        submit(
            urgency,
            [capture = document_.capture(), work, done](const std::stop_token& stop) -> Delivery {
                return [done, answer = work(capture, stop)]() mutable { done(std::move(answer)); };
            });
    }

    void cancel();

    // Gets the cause when a query fails, in place of its answer.
    std::function<void(const QString&)> onFailed;

private:
    using Delivery = std::function<void()>;
    using Job = std::function<Delivery(const std::stop_token&)>;

    void submit(Urgency urgency, Job job);
    void startNext();
    void finish(const Delivery& delivery, std::chrono::milliseconds cost);
    void setDue(bool due);

    Document& document_;
    std::chrono::milliseconds leastRest_;
    std::chrono::milliseconds longestRest_;
    Job next_;
    bool nextIsUrgent_ = false;
    bool running_ = false;
    bool due_ = false;
    std::stop_source stop_;
    QTimer rest_;
    QTimer grace_;
};

// Freeing an answer of a million rows takes several frames, so a worker does it.
void releaseInBackground(std::shared_ptr<const void> answer);

}  // namespace tidemark::viewer
