// The processes of a job, of which there may be thousands. Their rows come from the job's table,
// and the capture of one is opened only when it is asked for.
#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "server/model/types.hpp"
#include "server/source/session/job_listing.hpp"

namespace tidemark::server {

struct ListedProcess {
    // "nginx: worker process (pid 4242)"
    std::string title() const;
    // What "the largest" goes by: its peak, unless it had far more resident than it had allocated.
    std::uint64_t size() const;

    protocol::JobProcess row;
    std::optional<StreamInFile> stream;  // nothing if it has no events
    std::size_t parent = 0;              // its place in the list, which a root has for itself
    std::uint64_t residentAtPeak = 0;    // its part of the job's resident peak
};

// "status 1", "SIGSEGV", "exec", "running", or empty if it is not known.
std::string describeEnding(const protocol::JobProcess& row);

class ProcessList {
public:
    // Blocks until it is loaded. Throws Error.
    using Loader = std::function<CapturePtr(const StreamInFile&)>;
    static CapturePtr loadQuietly(const StreamInFile& stream);

    enum class Extent {
        OneFile,
        // With the files of the ranks that it names. A capture that is not a job's file is joined
        // by those of its children that lie beside it as NAME.PID.tide.
        WholeJob,
    };

    // It opens no capture. Throws Error.
    explicit ProcessList(const std::filesystem::path& file, Extent extent = Extent::WholeJob,
                         Loader loader = loadQuietly);
    // Of one that is open already.
    explicit ProcessList(CapturePtr capture);

    // Opens the captures whose rows have no figures: those of processes that were still running,
    // and of files with no table.
    void completeRows();
    // Keeps only the processes with this pid, or whose names have these words. Throws Error if
    // there is none.
    void narrowTo(const std::string& words);

    // A parent comes before its children.
    const std::vector<ListedProcess>& processes() const { return processes_; }
    const ListedProcess& operator[](std::size_t index) const { return processes_[index]; }
    std::size_t size() const { return processes_.size(); }
    // The first process, or the largest that holds the file's rank. It has events.
    std::size_t main() const { return main_; }
    // Of those that have events.
    std::vector<std::size_t> largestFirst() const;
    // Any thread may call it. The main one and the last few stay open.
    CapturePtr open(std::size_t index) const;

    // Whether it is more than one plain capture, if only by having a table.
    bool isJob() const { return hasTable_ || size() > 1; }
    bool isNarrowed() const { return isNarrowed_; }
    bool isBeingWritten() const { return isBeingWritten_; }
    std::int64_t startUnixNs() const { return startUnixNs_; }  // the job's time 0
    Time offsetOf(std::size_t index) const;
    Time end() const;
    // Nothing if it was not measured, or the list is narrowed.
    const std::optional<protocol::JobPeak>& residentPeak() const { return residentPeak_; }
    // Sentences on what the job lacks, beyond what its processes' captures say.
    const std::vector<std::string>& notices() const { return notices_; }

private:
    struct OpenCaptures {
        std::mutex mutex;
        CapturePtr main;
        std::deque<std::pair<std::size_t, CapturePtr>> recent;
    };

    // Returns the place of its main process.
    std::size_t append(JobListing listing, std::optional<std::size_t> parent);
    void addRankFiles(const std::filesystem::path& folder);
    void addChildrenBeside(const std::filesystem::path& file);
    void keepOnly(const std::function<bool(const ListedProcess&)>& isWanted);

    Loader loader_;
    std::vector<ListedProcess> processes_;
    std::size_t main_ = 0;
    bool hasTable_ = false;
    bool isNarrowed_ = false;
    bool isBeingWritten_ = false;
    std::int64_t startUnixNs_ = 0;
    std::optional<protocol::JobPeak> residentPeak_;
    std::vector<std::string> notices_;
    std::unique_ptr<OpenCaptures> open_ = std::make_unique<OpenCaptures>();
};

}  // namespace tidemark::server
