// The one rule for where Tidemark may write. Every writer of a user's file goes through it: the
// commands, the viewer and the client. docs/reference/files.md states it for users.
//
//   Nothing there          A new file is created.
//   A symbolic link        It is followed and stays. The rule then holds for what it leads to.
//   An empty file, or one  It is replaced by a new file, which is ours and has our mode. Other hard
//   of the same kind       links keep the old contents.
//   A pipe or a device     It is written to as a stream.
//   Anything else          Refused. So is whatever another user has put in a shared folder, a
//                          read-only file, and a capture that is being recorded.
//
// The path is walked once, and the folder at its end is held open. All later calls work in that
// folder and follow no link, so nothing can be swapped in between the check and the write.
//
// It runs on the app's own threads too, so it uses neither a heap nor the C++ runtime.
#pragma once

#include <climits>

#include "client/files/descriptor.hpp"
#include "client/files/file_kind.hpp"

namespace tidemark::client {

inline constexpr mode_t kOwnerAlone = S_IRUSR | S_IWUSR;

// Why a file cannot be written. It is false if the file can be.
struct Refusal {
    int number = 0;                // as in errno
    const char* reason = nullptr;  // null if the number says it all

    explicit operator bool() const { return number != 0; }
    const char* text() const;
};

inline constexpr Refusal kIsBeingWritten{EWOULDBLOCK, "another process is writing it"};

using FileName = std::array<char, NAME_MAX + 1>;

class Destination {
public:
    struct Wish {
        FileKind kind = FileKind::Capture;
        // Whether an earlier file that cannot be renamed may be written over. A command refuses
        // instead, but an app has nobody to ask for another name.
        bool mayOverwrite = false;
        // A second test of the kind, for files that isOfKind() does not know.
        bool (*isAlsoOfKind)(const void* context, int file) = nullptr;
        const void* context = nullptr;
    };

    explicit Destination(Wish wish) : wish_(wish) {}
    Destination(const Destination&) = delete;
    ~Destination() { dropDraft(); }

    // Walks the path. It comes first, and once.
    Refusal resolve(const char* path);
    // Applies the rule to what is there now.
    Refusal judge();
    Refusal find(const char* path) {
        const Refusal refusal = resolve(path);
        return refusal ? refusal : judge();
    }

    int folder() const { return folder_.get(); }
    const char* name() const { return name_.data(); }
    // For messages: the path, with a link at its end replaced by where that leads.
    const char* path() const { return path_.data(); }
    // Such a path, as /dev/fd/5/x is, leads elsewhere once a process closes a file or ends.
    bool goesThroughProc() const { return goesThroughProc_; }
    // The name is one of the kernel's links in /proc, to a file that may have no other name.
    bool isOpenFile() const { return isOpenFile_; }
    // Whether the name belongs to this open file at present.
    bool holds(int file) const;

    // What judge() has found. The status is all zeros if there was nothing.
    const struct stat& found() const { return found_; }
    bool isStream() const { return isStream_; }
    // A file that cannot be renamed: it is mounted, in a closed folder, or named as in /dev/fd/3.
    bool isFixed() const { return isFixed_; }

    // Unless it `waits`, a pipe that nobody reads is refused.
    Refusal openStream(Descriptor& file, bool waits) const;
    // Opens the file that was found, and takes the lock that marks a file as being written.
    Refusal lockFound(Descriptor& file) const;
    // Empties that file, and makes it its owner's alone.
    Refusal overwrite(const Descriptor& file) const;
    // Creates the file, for its owner alone, where there is none. It is locked.
    Refusal create(Descriptor& file) const;

    // A draft is a new file beside the destination, for its owner alone. It goes with this
    // object unless it has been committed. It is called `wanted` if that name is free, and else
    // ".tidemark-WANTED.part", in place of what a killed writer has left under that name.
    Refusal createDraft(Descriptor& file, const char* wanted = nullptr);
    // Applies the rule again, and gives the draft the name.
    Refusal commitDraft();
    // The same, in place of a file that is known to be the caller's own.
    Refusal renameDraft();
    void dropDraft();

    // Gives the name to a file in another folder, or in the same one.
    Refusal takeFrom(int folder, const char* name) const;

private:
    Refusal followLink(const Descriptor& link, bool isLast);
    Refusal judgeFile();
    Descriptor createBeside(const char* name) const;
    // Whether a file beside the destination is a capture that one of our own writers left there.
    bool isLeftover(const char* name);
    Descriptor openFound(int flags) const;
    int standardStream() const;

    Wish wish_;
    Descriptor folder_;
    FileName name_{};
    FileName draft_{};
    std::array<char, PATH_MAX> path_{};
    std::array<char, PATH_MAX> rest_{};  // of the path, while it is walked
    ProbeBuffer buffer_{};
    struct stat found_ {};
    bool endsInLink_ = false;
    bool goesThroughProc_ = false;
    bool isOpenFile_ = false;
    bool isStream_ = false;
    bool isFixed_ = false;
};

// As renameat(), but it fails with EEXIST if the new name is taken. Returns 0 or an errno.
int renameIfFree(int fromFolder, const char* from, int toFolder, const char* to);

}  // namespace tidemark::client
