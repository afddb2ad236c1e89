// A program written for Tracy.
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <tracy/Tracy.hpp>
#include <tracy/TracyCUDA.hpp>
#include <tracy/TracyOpenCL.hpp>
#include <tracy/TracyOpenGL.hpp>
#include <tracy/TracyVulkan.hpp>

#include "Tracy.hpp"
#include "scenario.hpp"

extern "C" void useTracyInC(char* heap, std::uint32_t color);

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
    TracyLogString(tracy::MessageSeverity::Warning, tracy::Color::Red, TRACY_CALLSTACK, "l");
    TracyLogString(tracy::MessageSeverity::Info, 0, 9, 1, "m, cut");
}

SCENARIO(tracyInC) { useTracyInC(static_cast<char*>(tracyBlock(0)), tracy::Color::SlateBlue4); }

SCENARIO(tracySections) {
    TracySectionSetup(1, "levels");
    [[maybe_unused]] const std::uint32_t level = TracySectionEnterCategory(1, "level %d", 7);
    [[maybe_unused]] const std::uint32_t menu = TracySectionEnter("menu");
    TracySectionLeave(level);
    std::thread([&] { TracySectionLeave(menu); }).join();
    TracySectionLeave(menu);
    TracySectionLeave(0);
    for (std::uint64_t section = 0; section < number; ++section) TracySectionEnter("never left");
}

// What programs with macros of their own write.
SCENARIO(tracyClasses) {
#ifdef TRACY_ENABLE
    tracy::StartupProfiler();
    static constexpr tracy::SourceLocationData kPlace{"static", "f", TracyFile, TracyLine, 0};
    SuppressVarShadowWarning(tracy::ScopedZone zone(&kPlace, TRACY_CALLSTACK, true));
    {
        SuppressVarShadowWarning(tracy::ScopedZone zone(1, "a.cpp", 5, "f", 1, "made, cut", 4, 0));
        zone.Text("text", 4);
        zone.TextFmt("%d", 1);
        zone.Name("name", 4);
        zone.NameFmt("plain");
        zone.Color(tracy::Color::Teal);
        zone.Value(1);
        tell("active", zone.IsActive());
        tracy::Profiler::MemAllocCallstackNamed(tracyBlock(0), 101, 9, "named");
    }
    { ZoneScopedN("scoped") ___tracy_scoped_zone.Text("text", 4); }
    {
        // NOLINTNEXTLINE(bugprone-reserved-identifier): Tracy's name
        ZoneNamedN(___tracy_scoped_zone, "inactive", false);
        tell("inactive", ZoneIsActive);
    }
    TracyLockable(std::mutex, mutex);
    const std::lock_guard<tracy::Lockable<std::mutex>> locked(mutex);
    tracy::GetProfiler().RequestShutdown();
    tell("finished", tracy::GetProfiler().HasShutdownFinished());
    tracy::ShutdownProfiler();
#endif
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
    TracyParameterSetup(0, "name", TracyParamTypeBool, 1);
    TracySetProgramName("name");
    TracyFiberEnter("fiber");
    TracyFiberEnterHint("fiber", 1);
    TracyFiberLeave;
    TracyNoop;
    TracyGpuContext;
    TracyGpuNamedZone(undeclared, "draw", true);
    [[maybe_unused]] TracyVkCtx vulkan = TracyVkContext(1, 2, 3, 4);
    TracyVkZone(vulkan, 4, "draw");
    [[maybe_unused]] TracyCLCtx openCl = TracyCLContext(1, 2);
    TracyCLCollect(openCl);
    [[maybe_unused]] tracy::CUDACtx* const cuda = TracyCUDAContext();
    TracyCUDACollect(cuda);
    tell("connected", TracyIsConnected);
    tell("started", TracyIsStarted);
    tell("zoneIsActive", ZoneIsActive);
}

}  // namespace
