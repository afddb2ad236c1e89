// Each binary that uses NVTX has its own table of functions. At its first NVTX call it loads this
// library from NVTX_INJECTION64_PATH, to have that table filled in.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <mutex>

#include "client/injected/recorder.hpp"
#include "client/injected/switches.hpp"
#include "client/nvtx/names.hpp"
#include "client/nvtx/ranges.hpp"
#include "client/system/errno_guard.hpp"

namespace tidemark::client::nvtx {
namespace {

using Event = const nvtxEventAttributes_t*;

Domain domainOf(nvtxDomainHandle_t handle) { return reinterpret_cast<Domain>(handle); }

std::string messageOf(const auto* text) { return toUtf8(text); }

std::string messageOf(Event event) {
    if (event == nullptr || event->size < sizeof *event) return {};
    if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) return toUtf8(event->message.ascii);
    if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) return toUtf8(event->message.unicode);
    if (event->messageType != NVTX_MESSAGE_TYPE_REGISTERED || event->message.registered == nullptr)
        return {};
    return *reinterpret_cast<const std::string*>(event->message.registered);
}

std::string nameOf(nvtxDomainHandle_t domain, auto message) {
    std::string name = messageOf(message);
    if (name.empty()) name = "(unnamed)";
    return domain != nullptr ? *domainOf(domain) + ": " + name : name;
}

// No exception may reach the app.
template <class Action>
auto forTheApp(Action action) -> decltype(action()) {
    const ErrnoGuard keepErrno;
    try {
        takeWaitingName();
        return action();
    } catch (const std::bad_alloc&) {
        notice("some NVTX calls are not recorded: the host is out of memory");
        return decltype(action())();
    }
}

template <class Message>
void markIn(nvtxDomainHandle_t domain, Message message) {
    forTheApp([&] { recorder().tidemark_mark(textOf(nameOf(domain, message))); });
}

template <class Message>
nvtxRangeId_t startIn(nvtxDomainHandle_t domain, Message message) {
    return forTheApp([&] { return startRange(nameOf(domain, message)); });
}

void endIn(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
    forTheApp([&] { endRange(id); });
}

template <class Message>
int pushIn(nvtxDomainHandle_t domain, Message message) {
    return forTheApp([&] { return push(domainOf(domain), nameOf(domain, message)); });
}

int popIn(nvtxDomainHandle_t domain) {
    return forTheApp([&] { return pop(domainOf(domain)); });
}

template <auto Function, class... Arguments>
auto inDefaultDomain(Arguments... arguments) {
    return Function(nullptr, arguments...);
}

template <class Text>
void nameSystemThread(std::uint32_t systemId, Text name) {
    forTheApp([&] { nameThread(systemId, toUtf8(name)); });
}

template <class Handle, class Text>
Handle handleOf(Text text) {
    return forTheApp(
        [&] { return reinterpret_cast<Handle>(const_cast<std::string*>(intern(toUtf8(text)))); });
}

template <class Text>
nvtxStringHandle_t registerString(nvtxDomainHandle_t /*domain*/, Text text) {
    return handleOf<nvtxStringHandle_t>(text);
}

// A function that is not set here does nothing.
class FunctionTable {
public:
    FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
        callbacks.GetModuleFunctionTable(module, &slots_, &size_);
    }

    // `Type` is NVTX's own for the slot, so that the compiler checks the function.
    template <class Type>
    void set(unsigned id, Type function) {
        if (id < size_ && slots_[id] != nullptr)
            *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }

private:
    NvtxFunctionTable slots_ = nullptr;
    unsigned size_ = 0;
};

#define TIDEMARK_SET(module, name, ...) \
    table.set<decltype(&nvtx##name)>(NVTX_CBID_##module##_##name, __VA_ARGS__)

using Narrow = const char*;
using Wide = const wchar_t*;

void fillCore(FunctionTable table) {
    TIDEMARK_SET(CORE, MarkEx, inDefaultDomain<markIn<Event>, Event>);
    TIDEMARK_SET(CORE, MarkA, inDefaultDomain<markIn<Narrow>, Narrow>);
    TIDEMARK_SET(CORE, MarkW, inDefaultDomain<markIn<Wide>, Wide>);
    TIDEMARK_SET(CORE, RangeStartEx, inDefaultDomain<startIn<Event>, Event>);
    TIDEMARK_SET(CORE, RangeStartA, inDefaultDomain<startIn<Narrow>, Narrow>);
    TIDEMARK_SET(CORE, RangeStartW, inDefaultDomain<startIn<Wide>, Wide>);
    TIDEMARK_SET(CORE, RangeEnd, inDefaultDomain<endIn, nvtxRangeId_t>);
    TIDEMARK_SET(CORE, RangePushEx, inDefaultDomain<pushIn<Event>, Event>);
    TIDEMARK_SET(CORE, RangePushA, inDefaultDomain<pushIn<Narrow>, Narrow>);
    TIDEMARK_SET(CORE, RangePushW, inDefaultDomain<pushIn<Wide>, Wide>);
    TIDEMARK_SET(CORE, RangePop, inDefaultDomain<popIn>);
    TIDEMARK_SET(CORE, NameOsThreadA, nameSystemThread<Narrow>);
    TIDEMARK_SET(CORE, NameOsThreadW, nameSystemThread<Wide>);
}

void fillDomains(FunctionTable table) {
    TIDEMARK_SET(CORE2, DomainMarkEx, markIn<Event>);
    TIDEMARK_SET(CORE2, DomainRangeStartEx, startIn<Event>);
    TIDEMARK_SET(CORE2, DomainRangeEnd, endIn);
    TIDEMARK_SET(CORE2, DomainRangePushEx, pushIn<Event>);
    TIDEMARK_SET(CORE2, DomainRangePop, popIn);
    TIDEMARK_SET(CORE2, DomainRegisterStringA, registerString<Narrow>);
    TIDEMARK_SET(CORE2, DomainRegisterStringW, registerString<Wide>);
    TIDEMARK_SET(CORE2, DomainCreateA, handleOf<nvtxDomainHandle_t, Narrow>);
    TIDEMARK_SET(CORE2, DomainCreateW, handleOf<nvtxDomainHandle_t, Wide>);
}

}  // namespace
}  // namespace tidemark::client::nvtx

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t exportTable) {
    using namespace tidemark::client;
    const ErrnoGuard keepErrno;
    const auto* const callbacks =
        static_cast<const NvtxExportTableCallbacks*>(exportTable(NVTX_ETID_CALLBACKS));
    if (callbacks == nullptr || isSwitchedOff(kNvtxSwitch) || !hasRecorder()) return 0;
    static std::once_flag prepared;
    std::call_once(prepared, nvtx::prepareRanges);
    nvtx::fillCore({*callbacks, NVTX_CB_MODULE_CORE});
    nvtx::fillDomains({*callbacks, NVTX_CB_MODULE_CORE2});
    return 1;
}
