#include "server/host/hooks/hook_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <algorithm>
#include <cstring>

#include "client/rings/attachment.hpp"
#include "client/rings/scan_channel.hpp"
#include "server/base/file.hpp"
#include "server/host/scan/process_memory.hpp"
#include "server/host/scan/stopped_process.hpp"

namespace tidemark::server {
namespace {

using client::HookChannel;

constexpr std::size_t kMostBytesPerHook = 160;
constexpr int kStopsToFindStartsFree = 100;
constexpr std::size_t kSearchedStackWords = 8192;

class HookWriter {
public:
    HookWriter(const HookPlan& plan, const HookTarget& target, const HookChannel::Order& order)
        : plan_(plan), target_(target), order_(order), code_(order.pages) {}

    void write() {
        if (order_.pages == 0) throw Error("the program may not map memory for the hooks");
        if (!memory_.isOpen())
            throw Error(fmt::format("{} could not be opened ({})", path_, std::strerror(errno)));
        if (plan_.slowPathCount != 0 && order_.isLate)
            throw Error("its functions are inlined, and it was in use already");
        std::vector<protocol::Bytes> jumps;
        for (const HookPlan::Hook& hook : plan_.hooks) {
            checkCanReplace(hook.start);
            CodeWriter jump(placeOf(hook.start));
            jump.addJump(addHook(hook));
            jumps.push_back(jump.bytes());
        }
        if (code_.bytes().size() > hookBytesFor(plan_) || !put(order_.pages, code_.bytes()))
            throw Error("the kernel does not let Tidemark write to the program's code");

        if (plan_.slowPathCount != 0 &&
            !put(target_.bias + plan_.slowPathCount, protocol::Bytes{1}))
            throw Error("its variables could not be written");

        if (order_.journal != 0) addToJournal(jumps);
        std::optional<StoppedProcess> stopped;
        if (order_.mayBeRunning && hasOtherThreads()) stopOutsideStarts(stopped);
        for (std::size_t done = 0; done < jumps.size(); ++done) {
            if (put(placeOf(plan_.hooks[done].start), jumps[done])) continue;
            for (const HookPlan::Hook& hook : std::span(plan_.hooks).first(done + 1))
                put(placeOf(hook.start), hook.start.bytes);
            throw Error("the kernel does not let Tidemark write to the program's code");
        }
    }

private:
    std::uint64_t placeOf(const FunctionStart& start) const { return target_.bias + start.address; }

    // Returns how many bytes it has read.
    std::size_t get(std::uint64_t address, void* into, std::size_t bytes) const {
        return std::max<ssize_t>(
            pread(memory_.descriptor(), into, bytes, static_cast<off_t>(address)), 0);
    }

    bool put(std::uint64_t address, protocol::ByteView bytes) const {
        return pwrite(memory_.descriptor(), bytes.data(), bytes.size(),
                      static_cast<off_t>(address)) == std::ssize(bytes);
    }

    template <class T>
    bool putValue(std::uint64_t address, const T& value) const {
        return put(address, {reinterpret_cast<const std::uint8_t*>(&value), sizeof value});
    }

    void addToJournal(const std::vector<protocol::Bytes>& jumps) const {
        using client::PatchJournal;
        std::uint64_t count = 0;
        get(order_.journal, &count, sizeof count);
        bool fits = count + jumps.size() <= std::tuple_size_v<decltype(PatchJournal::patches)>;
        for (std::size_t index = 0; fits && index < jumps.size(); ++index) {
            const FunctionStart& start = plan_.hooks[index].start;
            PatchJournal::Patch patch{placeOf(start)};
            std::copy_n(start.bytes.begin(), kJumpBytes, patch.original.begin());
            std::ranges::copy(jumps[index], patch.jump.begin());
            fits = putValue(
                order_.journal + offsetof(PatchJournal, patches) + count++ * sizeof patch, patch);
        }
        if (!fits || !putValue(order_.journal, count))
            throw Error("too many of the program's functions are hooked already");
    }

    void checkCanReplace(const FunctionStart& start) const {
        protocol::Bytes present(start.bytes.size());
        if (get(placeOf(start), present.data(), present.size()) != present.size() ||
            present != start.bytes)
            throw Error("its code differs from its file, as when a debugger has set a breakpoint");
        if (start.endsInCall && order_.hasShadowStack)
            throw Error(
                "one of its functions begins with a call, and the program has a shadow stack");
    }

    // Returns where the function is to jump.
    std::uint64_t addHook(const HookPlan::Hook& hook) {
        code_.alignTo(16);
        const std::uint64_t original = addMovedStart(code_, hook.start, target_.bias);
        if (hook.shape.kind == client::CallKind::TellSize) return addSlackMark(original);
        if (hook.shape.kind == client::CallKind::Redirect)
            return addRedirection(original, order_.redirections.at(hook.shape.size));
        code_.alignTo(8);
        const std::uint64_t entry = code_.here();
        const std::uint64_t visitBlocks =
            plan_.visitBlocks != 0 ? target_.bias + plan_.visitBlocks : 0;
        code_.addValue(client::EntryPoint{original, target_.bias + plan_.code.begin,
                                          target_.bias + plan_.code.end, visitBlocks, hook.shape,
                                          order_.allocator, order_.isLate});
        const std::uint64_t words = code_.here();
        code_.addValue(entry);
        code_.addValue(order_.handlers.at(static_cast<std::size_t>(hook.shape.kind)));
        const std::uint64_t start = code_.here();
        code_.add({0xF3, 0x0F, 0x7E, 0x05});  // movq entry, %xmm0
        code_.addDistance(words);
        code_.add({0xFF, 0x25});  // jmp *handler
        code_.addDistance(words + 8);
        return start;
    }

    std::uint64_t addRedirection(std::uint64_t original, const client::Redirection& redirection) {
        if (redirection.replacement == 0 || !putValue(redirection.originalSlot, original))
            throw Error("the recorder has no function to put in its place");
        const std::uint64_t word = code_.here();
        code_.addValue(redirection.replacement);
        const std::uint64_t start = code_.here();
        code_.add({0xFF, 0x25});  // jmp *replacement
        code_.addDistance(word);
        return start;
    }

    // Such a function calls no other, so the compiler may keep its caller's values in any register
    // that it does not use. This hook changes none.
    std::uint64_t addSlackMark(std::uint64_t original) {
        const std::uint64_t start = code_.here();
        code_.add({0x64, 0x48, 0x83, 0x3C, 0x25});  // cmpq $0, %fs:insideOffset
        code_.addValue(static_cast<std::int32_t>(order_.insideOffset));
        code_.add({0x00, 0x0F, 0x85});  // jne original
        code_.addDistance(original);
        code_.add({0x50, 0xA0});  // push %rax; movabs usesSlack, %al
        code_.addValue(order_.usesSlack);
        code_.add({0x84, 0xC0, 0x75, 0x0B});  // test %al, %al; jne to the pop
        code_.add({0xB0, 0x01, 0xA2});        // mov $1, %al; movabs %al, usesSlack
        code_.addValue(order_.usesSlack);
        code_.add({0x58});  // pop %rax
        code_.addJump(original);
        return start;
    }

    bool hasOtherThreads() const {
        std::error_code gone;
        const std::filesystem::directory_iterator threads(fmt::format("/proc/{}/task", target_.pid),
                                                          gone);
        return std::distance(begin(threads), end(threads)) != 1;
    }

    bool isInsideAStart(std::uint64_t address) const {
        return std::ranges::any_of(plan_.hooks, [&](const HookPlan::Hook& hook) {
            return address > placeOf(hook.start) && address < placeOf(hook.start) + kJumpBytes;
        });
    }

    // A signal handler keeps the place that it has interrupted on the stack.
    bool mayResumeInsideAStart(const ThreadRegisters& thread) const {
        using client::ThreadPosition;
        std::vector<std::uint64_t> words(kSearchedStackWords);
        get(thread.general[ThreadPosition::kStackPointer] / 8 * 8, words.data(), words.size() * 8);
        words.push_back(thread.general[ThreadPosition::kInstructionPointer]);
        return std::ranges::any_of(words, [&](std::uint64_t word) {
            return plan_.binaryCode.contains(word - target_.bias) && isInsideAStart(word);
        });
    }

    void stopOutsideStarts(std::optional<StoppedProcess>& stopped) const {
        for (int stops = 0; stops < kStopsToFindStartsFree; ++stops) {
            stopped.emplace(target_.pid, target_.mayResumeWaits);
            if (std::ranges::none_of(stopped->threads(), [&](const ThreadRegisters& thread) {
                    return mayResumeInsideAStart(thread);
                }))
                return;
            stopped.reset();
            std::this_thread::sleep_for(std::chrono::microseconds(200));
        }
        throw Error("a thread stayed in the first instructions of one of its functions");
    }

    const HookPlan& plan_;
    const HookTarget& target_;
    const HookChannel::Order& order_;
    CodeWriter code_;
    const std::string path_ = fmt::format("/proc/{}/mem", target_.pid);
    const File memory_{open(path_.c_str(), O_RDWR | O_CLOEXEC), path_};
};

}  // namespace

std::uint32_t hookBytesFor(const HookPlan& plan) {
    constexpr std::uint64_t kPage = ProcessMemory::kPageBytes;
    return (plan.hooks.size() * kMostBytesPerHook + kPage - 1) / kPage * kPage;
}

void writeHooks(const HookPlan& plan, const HookTarget& target, const HookChannel::Order& order) {
    HookWriter(plan, target, order).write();
}

}  // namespace tidemark::server
