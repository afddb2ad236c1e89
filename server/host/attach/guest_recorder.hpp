// The recorder's library inside a process that is already running: loading it, starting it, and
// taking its hooks out again. See client/rings/attachment.hpp for the other side.
//
// The library stays loaded for good, and all that is needed to take the hooks out is kept in the
// process. So any instance can clean up after one that was killed.
#pragma once

#include "client/rings/attachment.hpp"
#include "server/host/attach/target.hpp"

namespace tidemark::server {

// Its methods throw Error or ScanFailure, with words that can follow "cannot attach to the
// process: ".
class GuestRecorder {
public:
    explicit GuestRecorder(Target& target);

    // Checks that nothing else records the process, and that it may be stopped. It takes the
    // target's lock, and changes nothing.
    void claim();
    // Loads the library unless it is there, and cleans up after an earlier recording.
    void prepare();

    // For a process in another network namespace, the connection that it will use. Else nothing.
    std::optional<File> connectAcrossNetworks();
    // Has the process connect, and returns once it is hooked. Another thread must serve the socket
    // meanwhile.
    void start(const std::string& socketName);
    // Hooks the allocators, and PyTorch, that the process has loaded since the last call. It
    // does not throw.
    void hookNewBinaries();
    // Whether a collector reads what the process records.
    bool isRecording() const;

    // Takes the hooks out, also in the children that have inherited them, and frees the recorder's
    // buffers. It does nothing if the process is gone, or has none of these.
    void leave();

private:
    void findLibrary();
    bool isLoaded() const;
    bool canReadOwnFile() const;
    void load();
    // Returns why not, if it could not.
    std::string loadFrom(const std::string& path);
    std::string loadFromMemoryFile();
    std::uint64_t addressOf(std::string_view symbol) const;
    std::uint64_t fieldAt(std::size_t offset) const;
    std::uint64_t region() const;
    client::BinariesToHook takeBinariesToHook();
    std::vector<client::PatchJournal::Patch> patches() const;
    // Returns whether no thread can reach the recorder any more.
    bool takeHooksOut();
    void unhookDescendants() const;
    void freeBuffers();

    Target& target_;
    const std::string path_;  // of the library's file
    const std::unique_ptr<ElfFile> file_;
    const TargetBinary* library_ = nullptr;  // in the process
    std::uint64_t attachment_ = 0;           // the address of its client::Attachment
    client::BinariesToHook unhooked_{};      // those that are still to be hooked
    std::array<int, 2> socketPair_{-1, -1};
    bool hasListedTorch_ = false;
    std::uint64_t loadsSeen_ = 0;
    bool mayBeLoading_ = false;
};

// The processes that it has started, and theirs.
std::vector<std::uint32_t> descendantsOf(std::uint32_t pid);

}  // namespace tidemark::server
