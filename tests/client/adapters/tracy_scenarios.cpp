// A program written for Tracy.
#include <mutex>
#include <shared_mutex>
#include <string>
#include <tracy/Tracy.hpp>

#include "Tracy.hpp"
#include "scenario.hpp"

namespace {

void* tracyBlock(std::uint64_t index) { return reinterpret_cast<void*>(kHeap + 4096 * index); }

SCENARIO(tracyMemory) {
    tell("address", tracyBlock(0) != nullptr);
    TracyAlloc(tracyBlock(0), 1);
    TracyAllocS(tracyBlock(1), 2, 9);
    TracySecureAlloc(tracyBlock(2), 4);
    TracySecureAllocS(tracyBlock(3), 8, 9);
    TracyAllocN(tracyBlock(4), 16, "named");
    TracyAllocNS(tracyBlock(5), 32, 9, "named");
    TracySecureAllocN(tracyBlock(6), 64, "named");
    TracySecureAllocNS(tracyBlock(7), 128, 9, "named");
    TracyAllocN(tracyBlock(8), 256, "named");
    TracyAllocN(nullptr, 512, "named");
    TracyFree(tracyBlock(0));
    TracyFreeS(tracyBlock(1), 9);
    TracySecureFree(tracyBlock(2));
    TracySecureFreeS(tracyBlock(3), 9);
    TracyFreeN(tracyBlock(4), "named");
    TracyFreeNS(tracyBlock(5), 9, "named");
    TracySecureFreeN(tracyBlock(6), "named");
    TracySecureFreeNS(tracyBlock(7), 9, "named");
    TracyFreeN(nullptr, "named");
    TracyMemoryDiscard("named");
    TracyMemoryDiscardS("named", 9);
    TracySecureMemoryDiscard("named");
    TracySecureMemoryDiscardS("named", 9);
}

void zonesNamedByFunction() {
    ZoneScoped;
    ZoneScopedC(tracy::Color::Red);
    ZoneScopedS(9);
    ZoneScopedCS(0xff, 9);
    ZoneNamed(a, true);
    ZoneNamedC(b, 0xff, true);
    ZoneNamedS(c, 9, true);
    ZoneNamedCS(d, 0xff, 9, true);
    ZoneTransient(e, true);
    ZoneTransientS(f, 9, true);
}

SCENARIO(tracyZones) {
    tracy::SetThreadNameWithHint("render", 1);
    zonesNamedByFunction();
    ZoneScopedN("given");
    ZoneScopedNC("given", 0xff);
    ZoneScopedNS("given", 9);
    ZoneScopedNCS("given", 0xff, 9);
    ZoneNamedN(a, "given", true);
    ZoneNamedNC(b, "given", 0xff, true);
    ZoneNamedNS(c, "given", 9, true);
    ZoneNamedNCS(d, "given", 0xff, 9, true);
    ZoneTransientN(e, std::string("given").c_str(), true);
    ZoneTransientNC(f, "given", 0xff, true);
    ZoneTransientNS(g, "given", 9, true);
    ZoneNamedN(off, "inactive", false);
    tell("inactive", ZoneIsActiveV(off));
    tell("active", ZoneIsActiveV(a));
}

SCENARIO(tracyInstants) {
    FrameMark;
    FrameMarkNamed(nullptr);
    FrameMarkNamed("a");
    FrameMarkStart("b");
    FrameMarkEnd("b");
    TracyPlotConfig("load", tracy::PlotFormatType::Percentage, false, true, 0);
    TracyPlot("load", std::int64_t{42});
    TracyMessage("c, cut", 1);
    TracyMessageL("d");
    TracyMessageC("e, cut", 1, 0xff);
    TracyMessageLC("f", 0xff);
    TracyMessageS("g, cut", 1, 9);
    TracyMessageLS("h", 9);
    TracyMessageCS("i, cut", 1, 0xff, 9);
    TracyMessageLCS("j", 0xff, 9);
    TracyAppInfo("k, cut", 1);
}

SCENARIO(tracyLeftovers) {
    TracyLockable(std::mutex, plain);
    TracyLockableN(std::mutex, described, "text");
    TracySharedLockable(std::shared_mutex, shared);
    TracySharedLockableN(std::shared_mutex, sharedDescribed, "text");
    const std::scoped_lock<LockableBase(std::mutex), LockableBase(std::mutex)> both(plain,
                                                                                    described);
    const std::shared_lock<SharedLockableBase(std::shared_mutex)> reading(shared);
    LockMark(sharedDescribed);
    LockableName(plain, "name", 4);
#ifdef TRACY_ENABLE
    const char* const text = "declared only for the profiler";
#endif
    ZoneNamed(zone, false);
    ZoneText(text, 4);
    ZoneTextV(zone, text, 4);
    ZoneTextF("%d", 1);
    ZoneTextVF(zone, "plain");
    ZoneName(text, 4);
    ZoneNameV(zone, text, 4);
    ZoneNameF("plain");
    ZoneNameVF(zone, "%d", 1);
    ZoneColor(tracy::Color::Red);
    ZoneColorV(zone, 0xff);
    ZoneValue(1);
    ZoneValueV(zone, 1);
    FrameImage(nullptr, 4, 4, 0, false);
    TracySourceCallbackRegister(tracyBlock, nullptr);
    TracyParameterRegister([](void*, std::uint32_t, std::int32_t) {}, nullptr);
    TracyParameterSetup(0, "name", true, 1);
    TracySetProgramName("name");
    TracyFiberEnter("fiber");
    TracyFiberEnterHint("fiber", 1);
    TracyFiberLeave;
    TracyNoop;
    tell("connected", TracyIsConnected);
    tell("started", TracyIsStarted);
    tell("zoneIsActive", ZoneIsActive);
}

}  // namespace
