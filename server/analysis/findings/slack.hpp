// The parts of blocks' lives in which they are not needed, and a replay that leaves them out.
#pragma once

#include <deque>

#include "server/analysis/findings/site_groups.hpp"

namespace tidemark::server {

// A place among a scan's block events and accesses. Times are too coarse to give their order.
class Moment {
public:
    Moment() = default;
    // After `events` block events, and `accesses` accesses since the last of those.
    static Moment between(std::uint64_t events, std::uint64_t accesses) {
        return Moment(events << kAccessBits | std::min(accesses, kAtEvent - 1));
    }
    // Of the block event that has `events` before it.
    static Moment ofEvent(std::uint64_t events) { return Moment(events << kAccessBits | kAtEvent); }

    auto operator<=>(const Moment&) const =
        default;  // NOLINT(modernize-use-nullptr): a false alarm

private:
    static constexpr int kAccessBits = 24;
    static constexpr std::uint64_t kAtEvent = (std::uint64_t{1} << kAccessBits) - 1;

    explicit Moment(std::uint64_t value) : value_(value) {}

    std::uint64_t value_ = 0;
};

struct Point {
    Moment moment;
    Time time = 0;
};

// The program could have done without `size` bytes of `site` from one point to another.
struct Absence {
    Point from;
    Point to;
    std::uint64_t size = 0;
    SiteIndex site = 0;
    std::uint32_t finding = 0;  // its place in the list
};

struct Slack {
    std::deque<Absence> absences;
    bool partial = false;  // there were too many to keep
};

// By finding: the most bytes that are absent at one moment.
std::vector<std::uint64_t> mostAbsentAtOnce(const Slack& slack, std::size_t findings);

class SlackListener {
public:
    virtual ~SlackListener() = default;
    // Changes, in bytes. Scopes are known by their place in the list.
    virtual void live(std::size_t scope, std::int64_t bytes) = 0;
    virtual void absent(std::size_t scope, std::uint32_t finding, std::int64_t bytes) = 0;
    // The changes so far add up to a state that the program would have been in.
    virtual void settle(std::size_t scope, Time time) = 0;
};

void replaySlack(const Capture& capture, const Slack& slack, const std::vector<Scope>& scopes,
                 SlackListener& listener, const std::stop_token& stop);

}  // namespace tidemark::server
