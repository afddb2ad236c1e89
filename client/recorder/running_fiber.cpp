#include "client/recorder/running_fiber.hpp"

#include <tidemark/backend.h>

#include "client/recorder/api_helpers.hpp"
#include "client/rings/fiber_event.hpp"

namespace tidemark::client {

constinit thread_local RunningFiber runningFiber{};
constinit std::atomic<bool> hasBegunScope = false;
constinit std::atomic<std::uintptr_t> fiberReturnAddress = 0;

void writeRunningFiber(ThreadRecorder& thread, std::string_view name) {
    const std::uint64_t key = runningFiber.key();
    thread.ring().write({.first = key != 0 ? key : ownFiberKey(),
                         .second = ownFiberKey(),
                         .pool = static_cast<Slot>(FiberEvent::Enter),
                         .text = thread.textSlot(name),
                         .kind = RecordKind::Fiber});
    thread.writtenFiber() = key;
}

void recordFiberEnd(std::uint64_t key) {
    record([=](ThreadRecorder& thread) {
        thread.ring().write(
            {.first = key, .pool = static_cast<Slot>(FiberEvent::End), .kind = RecordKind::Fiber});
    });
}

}  // namespace tidemark::client

using namespace tidemark::client;

void tidemark_fiber_enter(uint64_t fiber, tidemark_text name) {
    runningFiber.declared = fiberKeyOf(fiber);
    record([=](ThreadRecorder& thread) { writeRunningFiber(thread, viewOf(name)); });
}

void tidemark_fiber_leave() {
    runningFiber.declared = 0;
    record([](ThreadRecorder& thread) { writeRunningFiber(thread); });
}

void tidemark_fiber_end(uint64_t fiber) {
    recordFiberEnd(fiberKeyOf(fiber));
    if (runningFiber.declared == fiberKeyOf(fiber)) tidemark_fiber_leave();
}

uint64_t tidemark_running_fiber() { return runningFiber.key(); }
