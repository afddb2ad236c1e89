#include "client/recorder/requester.hpp"

#include "client/recorder/current_thread.hpp"
#include "client/rings/collector_wait.hpp"
#include "client/system/copy_unwatched.hpp"
#include "client/system/errno_guard.hpp"
#include "client/system/futex.hpp"
#include "client/system/pages.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kSizeFieldBytes = 16;  // before a reply, and keeps it aligned

int exchange(Region& region, const Request& request) {
    RequestChannel& channel = region.requests;
    const std::uint32_t serial = ++channel.lastAsked;
    bool written = false;
    record([&](ThreadRecorder& thread) {
        const Slot text = thread.textSlot(request.text);
        written = (text != 0 || request.text.empty()) &&
                  thread.ring().tryWrite({.first = std::uint64_t{serial} << 8 |
                                                   static_cast<std::uint8_t>(request.kind),
                                          .second = request.number,
                                          .text = text,
                                          .kind = RecordKind::Request});
    });
    if (!written) return region.closed.load() ? ENOTSUP : ETIMEDOUT;
    region.wakeCollector();
    const int error = awaitCollector(region, channel.lastAnswered,
                                     [=](std::uint32_t last) { return last == serial; });
    return error != 0 ? error : channel.shape.error;
}

void turnOffsetsIntoPointers(std::byte* data, const ReplyShape& shape) {
    for (std::size_t row = 0; row < shape.rows; ++row)
        for (std::uintptr_t& pointer :
             std::span(reinterpret_cast<std::uintptr_t*>(data + row * shape.rowBytes),
                       shape.pointersPerRow))
            pointer += reinterpret_cast<std::uintptr_t>(data);
}

Reply fetch(Region& region, const Request& request) {
    if (const int error = exchange(region, request)) return {error};
    const ReplyShape shape = region.requests.shape;
    if (shape.bytes == 0) return {};
    void* const pages = mapPages(kSizeFieldBytes + shape.bytes, PageUse::Plain);
    if (pages == nullptr) return {ENOMEM};
    *static_cast<std::size_t*>(pages) = kSizeFieldBytes + shape.bytes;
    std::byte* const data = static_cast<std::byte*>(pages) + kSizeFieldBytes;
    for (std::size_t done = 0; done < shape.bytes; done += RequestChannel::kPartBytes) {
        if (const int error = done == 0 ? 0 : exchange(region, {RequestKind::More, {}, done})) {
            releaseReply(data);
            return {error};
        }
        copyUnwatched(data + done, {region.requests.part.data(),
                                    std::min(shape.bytes - done, RequestChannel::kPartBytes)});
    }
    turnOffsetsIntoPointers(data, shape);
    return {0, shape.rows, shape.bytes, data};
}

Reply takeChannelAndFetch(Region& region, const Request& request) {
    std::atomic<std::uint32_t>& taken = region.requests.taken;
    if (const int error = awaitCollector(
            region, taken, [&](std::uint32_t /*value*/) { return taken.exchange(1) == 0; }))
        return {error};
    const Reply reply = fetch(region, request);
    taken.store(0);
    futexWakeAll(taken);
    return reply;
}

}  // namespace

Reply ask(const Request& request) {
    const ErrnoGuard keepErrno;
    Region* const region = processRegion();
    if (region == nullptr) return {ENOTSUP};
    // A handler that asked too, or that jumped out, would find the channel taken for good.
    const SignalsBlocked blocked;
    return takeChannelAndFetch(*region, request);
}

void releaseReply(const void* data) {
    if (data == nullptr) return;
    const ErrnoGuard keepErrno;
    void* const pages =
        const_cast<std::byte*>(static_cast<const std::byte*>(data)) - kSizeFieldBytes;
    unmapPages(pages, *static_cast<std::size_t*>(pages));
}

}  // namespace tidemark::client
