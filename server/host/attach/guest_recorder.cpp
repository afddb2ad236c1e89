#include "server/host/attach/guest_recorder.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "client/collector/procfs.hpp"
#include "client/rings/region.hpp"
#include "server/host/attach/refusals.hpp"
#include "server/host/attach/remote_call.hpp"
#include "server/host/attach/thread_places.hpp"
#include "server/host/hooks/binary_contents.hpp"
#include "server/host/run/program.hpp"

namespace tidemark::server {
namespace {

using client::Attachment;
using client::PatchJournal;
using namespace std::chrono_literals;

template <class T>
protocol::ByteView bytesOfObject(const T& object) {
    return {reinterpret_cast<const std::uint8_t*>(&object), sizeof object};
}

protocol::ByteView bytesWithNul(const std::string& text) {
    return {reinterpret_cast<const std::uint8_t*>(text.c_str()), text.size() + 1};
}

bool isSameFileAs(const std::string& first, const std::string& second) {
    std::error_code missing;
    return std::filesystem::equivalent(first, second, missing);
}

// Namespaces are no ordinary files, so they are told by their links.
bool isInThisNetwork(std::uint32_t pid) {
    std::error_code missing;
    return std::filesystem::read_symlink(
               fmt::format("/proc/{}/ns/net", client::procfs::resident(pid).thread), missing) ==
           std::filesystem::read_symlink("/proc/self/ns/net", missing);
}

bool importsStackSwitch(const TargetBinary* binary) {
    return binary->file() == nullptr || (!binary->name().starts_with("libtidemark") &&
                                         (importsFunction(*binary->file(), "makecontext") ||
                                          importsFunction(*binary->file(), "sigaltstack")));
}

// Where a jump leads, and around it, are the few pages of its hooks.
AddressSpan hookPagesOf(const PatchJournal::Patch& patch) {
    constexpr std::uint64_t kBytesOfOneHook = 256;
    std::int32_t distance = 0;
    std::memcpy(&distance, &patch.jump[1], sizeof distance);
    const std::uint64_t hook = patch.address + kJumpBytes + distance;
    return {hook - kBytesOfOneHook, hook + kBytesOfOneHook};
}

}  // namespace

std::vector<std::uint32_t> descendantsOf(std::uint32_t pid) {
    std::multimap<std::uint32_t, std::uint32_t> children;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored))
        if (const std::uint32_t process =
                std::strtoul(entry.path().filename().c_str(), nullptr, 10))
            children.emplace(client::procfs::parentOf(process), process);
    std::vector<std::uint32_t> found{pid};
    for (std::size_t index = 0; index < found.size(); ++index)
        while (const auto child = children.extract(found[index])) found.push_back(child.mapped());
    found.erase(found.begin());
    return found;
}

GuestRecorder::GuestRecorder(Target& target)
    : target_(target),
      path_(besideThisCommand(TIDEMARK_PRELOAD_FROM_BINDIR)),
      file_(ElfFile::open(path_)) {
    if (file_ == nullptr) throw Error("this part of Tidemark cannot be read: " + path_);
    findLibrary();
}

// That of another version is left alone. Its hooks are out unless it is still recording.
void GuestRecorder::findLibrary() {
    target_.refresh();
    library_ = nullptr;
    for (const TargetBinary* const binary : target_.binaries())
        if (binary->name().starts_with("libtidemark-preload") &&
            binary->module.buildId == file_->buildId())
            library_ = binary;
    attachment_ = library_ != nullptr ? addressOf("tidemark_attachment") : 0;
}

// The process's copy may be in a file that only root can open.
std::uint64_t GuestRecorder::addressOf(std::string_view symbol) const {
    return library_->bias + exportedValue(*file_, symbol).value();
}

std::uint64_t GuestRecorder::fieldAt(std::size_t offset) const {
    return attachment_ != 0 ? target_.read<std::uint64_t>(attachment_ + offset) : 0;
}

std::uint64_t GuestRecorder::region() const {
    return target_.read<std::uint64_t>(fieldAt(offsetof(Attachment, regionSlot)));
}

bool GuestRecorder::isRecording() const {
    const std::uint64_t region = this->region();
    return region != 0 && !target_.read<bool>(region + offsetof(client::Region, closed)) &&
           client::CollectorPresence::isHeld(
               target_.read<std::uint32_t>(region + offsetof(client::Region, presence)));
}

void GuestRecorder::claim() {
    const std::string remedy =
        "'tidemark list' shows its address, for 'tidemark view' or 'tidemark record'";
    if (target_.binaryNamed("libtidemark.so") != nullptr)
        throw Error("it links Tidemark's client, and so records itself. " + remedy);
    // Whoever has the lock without recording is about to begin, or is cleaning up.
    const auto limit = std::chrono::steady_clock::now() + 5s;
    while (isRecording() || !target_.tryLock()) {
        if (isRecording() || std::chrono::steady_clock::now() > limit)
            throw Error(
                "another 'tidemark attach' records it already. End that one, or share its "
                "recording: " +
                remedy);
        std::this_thread::sleep_for(10ms);
        if (library_ == nullptr) findLibrary();
    }
    findLibrary();
    // A server that sets its title has overwritten its environment.
    const std::string environment =
        client::procfs::readFile(fmt::format("/proc/{}/environ", target_.pid()));
    if (target_.binaryNamed("libtidemark-preload") != nullptr && !isLoaded() &&
        (library_ != nullptr || environment.find("libtidemark-preload") != std::string::npos))
        throw Error(
            "it was started by 'tidemark run', and can be recorded again only after a restart. If "
            "that recording still goes on, " +
            remedy);
    checkMayBeStopped(target_, !isLoaded());
}

bool GuestRecorder::isLoaded() const { return fieldAt(offsetof(Attachment, regionSlot)) != 0; }

bool GuestRecorder::canReadOwnFile() const {
    return isSameFileAs(path_, fmt::format("/proc/{}/root{}", target_.pid(), path_));
}

void GuestRecorder::prepare() {
    if (!isLoaded()) load();
    if (!takeHooksOut())
        throw Error(
            "one of its threads is still inside the hooks of an earlier recording; try again "
            "later");
}

// By the name of its file, the loader would find another version that is loaded already.
void GuestRecorder::load() {
    const bool mayUsePath =
        canReadOwnFile() && target_.binaryNamed("libtidemark-preload") == nullptr;
    if (!mayUsePath || !loadFrom(path_).empty())
        if (const std::string failure = loadFromMemoryFile(); !failure.empty())
            throw Error(
                fmt::format("it could not load the recorder ({}). It needs /proc, or {} at the "
                            "same path, and a "
                            "glibc as new as the one that Tidemark was built with",
                            failure, path_));
    findLibrary();
    if (!isLoaded())
        throw Error("the recorder could not set itself up in it; start it with 'tidemark run'");
}

std::string GuestRecorder::loadFrom(const std::string& path) {
    const RemoteResult loaded =
        callInTarget(target_, {RemoteCall::Kind::Loads,
                               target_.libc()->addressOf("dlopen"),
                               {RemoteCall::kPayload, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE},
                               bytesWithNul(path)});
    return loaded.value != 0 ? "" : "dlopen: " + target_.readText(loaded.output);
}

// For a process that cannot read Tidemark's files, as in a container or under another user.
std::string GuestRecorder::loadFromMemoryFile() {
    const TargetBinary& libc = *target_.libc();
    const std::string name = "tidemark/libtidemark-preload.so";
    const RemoteResult made =
        callInTarget(target_, {.function = libc.addressOf("memfd_create"),
                               .arguments = {RemoteCall::kPayload, MFD_CLOEXEC},
                               .payload = bytesWithNul(name)});
    const auto descriptor = static_cast<int>(made.value);
    if (descriptor < 0) return fmt::format("memfd_create: {}", std::strerror(made.error));
    std::string failure;
    try {
        const std::string link = fmt::format(
            "/proc/{}/fd/{}", client::procfs::resident(target_.pid()).thread, descriptor);
        File copy(open(link.c_str(), O_WRONLY | O_CLOEXEC), link);
        if (!copy.isOpen()) throwSystemError("open", link);
        const File library = File::openToRead(path_);
        copy.write(0, library.read(0, library.status().st_size));
        // The loader remembers the name. It must not be one that the program would use, or that
        // another version has had.
        failure = loadFrom(fmt::format("/proc/thread-self/fd/{}{}",
                                       std::string(target_.binaries().size() % 200 + 1, '/'),
                                       descriptor));
    } catch (const SystemError& error) {
        failure = error.what();
    } catch (const std::exception&) {
        if (!target_.isGone())
            callInTarget(target_, {.function = libc.addressOf("close"), .arguments = {made.value}});
        throw;
    }
    callInTarget(target_, {.function = libc.addressOf("close"), .arguments = {made.value}});
    return failure;
}

client::BinariesToHook GuestRecorder::takeBinariesToHook() {
    client::BinariesToHook binaries{};
    std::size_t count = 0;
    for (const TargetBinary* const binary : target_.binaries()) {
        if (binary->file() == nullptr || binary->name().starts_with("libtidemark") ||
            count == binaries.size() || !binary->takeFirstLook())
            continue;
        // The plans are made now, so that no thread of the process waits for that.
        const auto plans = [&](PlanKind kind) {
            return plansFor(kind, *binary->file(), binary->module.path);
        };
        if (binary == target_.libc()) {
            plans(PlanKind::Glibc);
            plans(PlanKind::Redirections);
            continue;
        }
        const bool isTorch = !hasListedTorch_ &&
                             binary->addressOf(TIDEMARK_C10_REPORT_USAGE) != 0 &&
                             !plans(PlanKind::Redirections)->empty();
        hasListedTorch_ |= isTorch;
        if (isTorch || !binary->allocators().empty()) binaries[count++] = binary->begin;
    }
    return binaries;
}

// A name in one network namespace cannot be reached from another.
std::optional<File> GuestRecorder::connectAcrossNetworks() {
    if (isInThisNetwork(target_.pid())) return std::nullopt;
    const TargetBinary& libc = *target_.libc();
    const RemoteResult made = callInTarget(
        target_, {.function = libc.addressOf("socketpair"),
                  .arguments = {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, RemoteCall::kOutput}});
    if (static_cast<int>(made.value) != 0)
        throw Error(fmt::format("it could not make a socket: {}", std::strerror(made.error)));
    socketPair_ = std::bit_cast<std::array<int, 2>>(made.output);
    const File process(static_cast<int>(syscall(SYS_pidfd_open, target_.pid(), 0)), "the process");
    File link(static_cast<int>(syscall(SYS_pidfd_getfd, process.descriptor(), socketPair_[1], 0)),
              "a process");
    if (link.isOpen()) return link;
    const std::string cause = std::strerror(errno);
    for (const int descriptor : socketPair_)
        callInTarget(target_, {.function = libc.addressOf("close"),
                               .arguments = {static_cast<std::uint64_t>(descriptor)}});
    throw Error(
        fmt::format("it is in another network namespace, and pidfd_getfd failed ({}). Join that "
                    "namespace, as in "
                    "'nsenter -t {} -n tidemark attach {}'",
                    cause, target_.pid(), target_.pid()));
}

void GuestRecorder::start(const std::string& socketName) {
    const auto hasUnknownMalloc = [&](const TargetBinary* binary) {
        return binary != target_.libc() && !binary->name().starts_with("libtidemark") &&
               binary->definesMalloc() && binary->allocators().empty();
    };
    client::AttachRequest request{
        .socketPair = socketPair_,
        .forbidden = target_.forbidden,
        .mayNestStacks = std::ranges::any_of(target_.binaries(), importsStackSwitch),
        .hasUnknownMalloc = std::ranges::any_of(target_.binaries(), hasUnknownMalloc),
        .binaries = takeBinariesToHook()};
    socketName.copy(request.socketName.data(), request.socketName.size() - 1);
    const RemoteResult started = callInTarget(target_, {RemoteCall::Kind::Allocates,
                                                        addressOf("tidemark_attach"),
                                                        {RemoteCall::kPayload},
                                                        bytesOfObject(request)});
    if (started.value == 0)
        throw Error(target_.readText(attachment_ + offsetof(Attachment, failure)));
    mayBeLoading_ = true;  // since the binaries were listed
}

// The loader counts a binary before it maps it, so there is one more look after the last change.
void GuestRecorder::hookNewBinaries() try {
    const auto loads = target_.read<std::uint64_t>(fieldAt(offsetof(Attachment, loadCounter)));
    const bool hasChanged = std::exchange(loadsSeen_, loads) != loads;
    if (!std::exchange(mayBeLoading_, hasChanged) && !hasChanged) return;
    target_.refresh();
    if (unhooked_[0] == 0) unhooked_ = takeBinariesToHook();
    if (unhooked_[0] == 0) return;
    mayBeLoading_ = true;
    callInTarget(target_, {RemoteCall::Kind::Loads,
                           addressOf("tidemark_hook_binaries"),
                           {RemoteCall::kPayload},
                           bytesOfObject(unhooked_),
                           50ms});
    unhooked_ = {};
} catch (const std::runtime_error&) {
    mayBeLoading_ = true;  // so the next call tries again
}

std::vector<PatchJournal::Patch> GuestRecorder::patches() const {
    constexpr std::size_t kJournal = offsetof(Attachment, journal);
    std::vector<PatchJournal::Patch> patches(std::min<std::uint64_t>(
        fieldAt(kJournal), std::tuple_size_v<decltype(PatchJournal::patches)>));
    target_.read(attachment_ + kJournal + offsetof(PatchJournal, patches), patches.data(),
                 patches.size() * sizeof patches[0]);
    return patches;
}

// A thread that is inside a hook finishes its call, since the hooks' pages stay. Once no thread is,
// only a pointer that is cleared here could lead one to the recorder's buffers.
bool GuestRecorder::takeHooksOut() {
    const std::vector<PatchJournal::Patch> patches = this->patches();
    if (patches.empty() && region() == 0) return true;
    if (region() != 0) target_.write(region() + offsetof(client::Region, closed), true);
    std::vector<AddressSpan> recorderCode{library_->span()};
    std::ranges::transform(patches, std::back_inserter(recorderCode), hookPagesOf);
    const auto isInRecorder = [&](const ThreadRegisters& thread) {
        const CallStack stack = unwind(target_, thread);
        return std::ranges::any_of(stack.instructions(), [&](std::uint64_t call) {
            return std::ranges::any_of(recorderCode,
                                       [=](AddressSpan code) { return code.contains(call); });
        });
    };
    bool isQuiet = false;
    const auto limit = std::chrono::steady_clock::now() + 3s;
    for (auto nap = 1ms; std::chrono::steady_clock::now() < limit; nap = std::min(nap * 2, 100ms)) {
        target_.refresh();
        whileStopped(
            target_.pid(), target_.mayResumeWaits(),
            [&](const std::vector<ThreadRegisters>& threads) {
                // A binary may have been unloaded, and something else may lie in its place.
                for (const PatchJournal::Patch& patch : patches)
                    if (target_.read<decltype(patch.jump)>(patch.address) == patch.jump)
                        target_.write(patch.address, patch.original);
                isQuiet = std::ranges::none_of(threads, isInRecorder);
                if (!isQuiet) return;
                constexpr std::uint64_t kNull = 0;
                for (const ThreadRegisters& thread : threads)
                    if (target_.read<std::uint64_t>(thread.threadPointer) == thread.threadPointer)
                        target_.write(
                            thread.threadPointer + fieldAt(offsetof(Attachment, threadHomeOffset)),
                            kNull);
                target_.write(fieldAt(offsetof(Attachment, regionSlot)), kNull);
                target_.write(attachment_ + offsetof(Attachment, journal), kNull);
            });
        if (isQuiet) return true;
        std::this_thread::sleep_for(nap);
    }
    return false;
}

// A child that is forked during a recording has the jumps too, which only slow it a little. So one
// that cannot be reached is left as it is.
void GuestRecorder::unhookDescendants() const {
    const std::uint64_t slot = fieldAt(offsetof(Attachment, regionSlot));
    for (const std::uint32_t pid : descendantsOf(target_.pid())) try {
            Target child(pid);
            if (child.read<std::uint64_t>(attachment_ + offsetof(Attachment, regionSlot)) != slot ||
                child.read<std::uint64_t>(attachment_ + offsetof(Attachment, journal)) == 0)
                continue;
            child.forbidden = target_.forbidden;
            if (GuestRecorder inherited(child); !inherited.isRecording() && child.tryLock())
                inherited.takeHooksOut();
        } catch (const std::runtime_error&) {
            continue;
        }
}

// A process that is stopped can make no call. The next recording then frees them.
void GuestRecorder::freeBuffers() try {
    callInTarget(target_, {.function = addressOf("tidemark_leave"), .patience = 1s});
} catch (const Error&) {
    return;
}

void GuestRecorder::leave() try {
    findLibrary();
    if (region() == 0 && patches().empty()) return;
    const bool isQuiet = takeHooksOut();
    unhookDescendants();
    if (isQuiet) freeBuffers();
} catch (const std::runtime_error&) {
    if (!target_.isGone()) throw;
}

}  // namespace tidemark::server
