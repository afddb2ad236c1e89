#include "server/source/session/live_state.hpp"

#include <thread>
#include <utility>

#include "server/base/error.hpp"
#include "server/model/overview.hpp"
#include "server/source/session/session.hpp"

namespace tidemark::server {

CapturePtr readLiveState(const protocol::Endpoint& app) {
    using Clock = std::chrono::steady_clock;
    // A stream that has caught up goes on at the pace of the clock, whatever the app's clock says.
    constexpr std::chrono::milliseconds kStep{300};
    constexpr std::chrono::seconds kLongestWait{60};
    const std::unique_ptr<Session> session = Session::connect(app, std::nullopt);
    const Clock::time_point start = Clock::now();
    Time reached = -1;
    while (session->status().busy() && Clock::now() < start + kLongestWait) {
        std::this_thread::sleep_for(kStep);
        const CapturePtr capture = session->capture();
        if (!capture) continue;
        const Time end = overviewOf(*capture).end;
        const std::chrono::nanoseconds gain(end - std::exchange(reached, end));
        if (gain.count() > 0 && gain.count() <= end && gain < 2 * kStep && end > 0) break;
    }
    session->stop();
    session->wait();
    if (CapturePtr capture = session->capture()) return capture;
    const std::string message = session->status().message;
    throw Error(message.empty() ? toString(app) + " has sent nothing" : message);
}

}  // namespace tidemark::server
