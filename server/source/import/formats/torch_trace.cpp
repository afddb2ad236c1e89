// A trace has no stacks, but its spans tell what each thread was in at any instant.
#include <algorithm>
#include <queue>

#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/torch_trace_pool.hpp"

namespace tidemark::server::importing {
namespace {

// Only some of the open calls are owners, and a file may nest any number.
constexpr std::size_t kSpansSearched = 1024;
// A span that ends before those inside it gives each of them a new stack.
constexpr std::uint64_t kFramesPerEvent = 256;

class TraceReplay {
public:
    using Kind = TraceEvent::Kind;

    TraceReplay(TorchTrace trace, CaptureBuilder& builder)
        : trace_(std::move(trace)), builder_(builder) {}

    void run() {
        chooseOrigin();
        for (const TraceEvent& event : trace_.events)
            if (event.kind == Kind::Memory) poolOf(event).survey(trace_.memory[event.detail]);
        if (pools_.empty())
            builder_.notice("The trace has no memory events. Record it with profile_memory=True.");
        for (auto& [key, pool] : pools_) pool.begin(trace_.events.front().thread);

        for (const TraceEvent& event : trace_.events) {
            // An instant at a span's very end still lies in it.
            endZonesUpTo(event.isSpan() ? event.time : event.time - 1);
            builder_.advanceTo(event.time - origin_);
            replay(event);
        }
        endZonesUpTo(std::numeric_limits<Time>::max());
        for (const auto& [key, pool] : pools_) pool.checkAgainstLastTotal();
        addGpuWork();
    }

private:
    // The stack of a thread's outermost calls and zones, given by their numbers.
    struct SpanStack {
        std::size_t calls = 0;
        std::size_t zones = 0;
        CallPath path;
    };

    // Python's calls and the zones overlap freely, as `with record_function()` shows.
    struct OpenSpans {
        std::vector<TraceEvent> calls;
        std::vector<TraceEvent> zones;
        // The stack at each of the outer spans, as far as stackOf() has been and they are open.
        std::vector<SpanStack> stacks{SpanStack{}};

        void endLast(std::vector<TraceEvent>& spans) {
            spans.pop_back();
            while (stacks.back().calls > calls.size() || stacks.back().zones > zones.size())
                stacks.pop_back();
        }
    };

    void chooseOrigin() {
        if (!trace_.events.empty()) origin_ = trace_.events.front().time;
        for (const protocol::GpuWork& work : trace_.work)
            if (origin_ == 0 || work.start < origin_) origin_ = work.start;
        // Old traces count from their own start, and say nothing of the date.
        constexpr Time kEarliestUnixTime = Time{1} << 60;
        Time start = 0;
        if (!__builtin_add_overflow(trace_.baseUnixNs, origin_, &start) &&
            start > kEarliestUnixTime)
            builder_.process().startUnixNs = start;
    }

    TracePool& poolOf(const TraceEvent& event) {
        const TraceMemory& memory = trace_.memory[event.detail];
        return pools_.try_emplace({memory.deviceType, memory.device}, builder_, memory)
            .first->second;
    }

    void replay(const TraceEvent& event) {
        OpenSpans& open = threads_[event.thread];
        const Time endedBy = event.isSpan() ? event.time : event.time - 1;
        while (!open.calls.empty() && open.calls.back().end <= endedBy) open.endLast(open.calls);
        switch (event.kind) {
            case Kind::Python: return open.calls.push_back(event);
            case Kind::Launch:
                launches_[event.detail] = {builder_.now(), event.thread, stackOf(open),
                                           builder_.innermostZone(event.thread)};
                return beginZone(event, open);
            case Kind::Operator:
            case Kind::Step: return beginZone(event, open);
            case Kind::Mark:
                return builder_.timeline().marks.push_back(
                    {builder_.now(), event.thread, event.name});
            case Kind::Memory:
                return poolOf(event).replay(trace_.memory[event.detail], event.thread,
                                            stackOf(open), ownerOf(open));
            case Kind::OutOfMemory: return failAllocation(event, open);
        }
    }

    void beginZone(TraceEvent span, OpenSpans& open) {
        if (!open.zones.empty() && span.end > open.zones.back().end) {
            span.end = open.zones.back().end;
            builder_.count("Spans that outlast the one around them, and were cut short to fit");
        }
        builder_.beginZone(span.thread, span.name);
        open.zones.push_back(span);
        ends_.emplace(span.end, span.thread);
    }

    void endZonesUpTo(Time time) {
        for (; !ends_.empty() && ends_.top().first <= time; ends_.pop()) {
            const auto [end, thread] = ends_.top();
            std::vector<TraceEvent>& zones = threads_[thread].zones;
            builder_.advanceTo(end - origin_);
            builder_.endZone(thread);
            if (zones.back().kind == Kind::Step)
                builder_.timeline().steps.push_back({builder_.now(), thread, ++steps_});
            threads_[thread].endLast(zones);
        }
    }

    // Steps are left out, so that each step's blocks share their stacks with the others'.
    Id stackOf(OpenSpans& open) {
        SpanStack top = open.stacks.back();
        while (top.calls < open.calls.size() || top.zones < open.zones.size()) {
            if (++framesBuilt_ > kFramesPerEvent * trace_.events.size())
                failAtLimit("it", "{} frames of overlapping spans for each event", kFramesPerEvent);
            const auto orderOf = [](const TraceEvent& span) {
                return std::pair(span.time, -span.end);
            };
            const bool callIsOuter =
                top.zones == open.zones.size() ||
                (top.calls < open.calls.size() &&
                 orderOf(open.calls[top.calls]) <= orderOf(open.zones[top.zones]));
            const TraceEvent& span =
                callIsOuter ? open.calls[top.calls++] : open.zones[top.zones++];
            if (span.kind <= Kind::Operator)
                top.path = builder_.stacks().call(top.path, trace_.frames[span.detail]);
            open.stacks.push_back(top);
        }
        return builder_.stacks().stack(top.path);
    }

    Id ownerOf(const OpenSpans& open) {
        std::string owner;
        for (const TraceEvent& call :
             std::span(open.calls).first(std::min(open.calls.size(), kSpansSearched)))
            if (call.name != 0 && owner.size() <= kMaxImportedText)
                owner.append(owner.empty() ? "" : "/").append(trace_.moduleNames[call.name]);
        return builder_.text(owner);
    }

    void failAllocation(const TraceEvent& event, OpenSpans& open) {
        const TraceMemory& memory = trace_.memory[event.detail];
        builder_.failAllocation({.thread = event.thread,
                                 .pool = poolOf(event).id(),
                                 .stack = stackOf(open),
                                 .bytes = static_cast<std::uint64_t>(std::abs(memory.bytes)),
                                 .liveBytes = memory.totalAllocated.value_or(0),
                                 .reservedBytes = memory.totalReserved});
    }

    void addGpuWork() {
        std::ranges::stable_sort(trace_.work, {}, &protocol::GpuWork::start);
        for (protocol::GpuWork work : trace_.work) {
            work.start = builder_.checkedTime(work.start - origin_, work.duration);
            if (work.correlation != 0) work.launch = launches_[work.correlation];
            builder_.gpu().work.push_back(work);
        }
    }

    TorchTrace trace_;
    CaptureBuilder& builder_;
    Time origin_ = 0;
    std::uint64_t steps_ = 0;
    std::map<std::pair<std::int64_t, std::int32_t>, TracePool> pools_;
    std::unordered_map<Id, OpenSpans> threads_;
    std::uint64_t framesBuilt_ = 0;
    std::unordered_map<std::uint64_t, protocol::Launch> launches_;  // by correlation
    // Of the open zones, the first on top.
    std::priority_queue<std::pair<Time, Id>, std::vector<std::pair<Time, Id>>, std::greater<>>
        ends_;
};

}  // namespace

Ending readTorchTrace(Input& input, CaptureBuilder& builder) {
    builder.process().origin = protocol::Origin::ImportedWindow;
    TraceReplay(loadTorchTrace(input, builder), builder).run();
    return {};
}

}  // namespace tidemark::server::importing
