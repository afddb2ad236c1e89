#include "server/host/hooks/process_hooks.hpp"

#include <fmt/core.h>
#include <cinttypes>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "client/system/futex.hpp"
#include "server/host/hooks/hook_writer.hpp"
#include "server/host/resident/memory_layout.hpp"

namespace tidemark::server {
namespace {

using client::HookChannel;
using Plans = std::shared_ptr<const std::vector<HookPlan>>;

struct MappedFile {
    std::string range;  // as in /proc/PID/map_files
    std::string path;   // empty if no file is mapped there
};

MappedFile fileMappedAt(std::uint32_t pid, std::uint64_t address) {
    std::ifstream maps(fmt::format("/proc/{}/maps", pid));
    for (std::string line; std::getline(maps, line);) {
        AddressSpan span;
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64, &span.begin, &span.end) == 2 &&
            span.contains(address))
            return {fmt::format("{:x}-{:x}", span.begin, span.end),
                    line.substr(std::min(line.find('/'), line.size()))};
    }
    return {};
}

// The process may have another root folder, and the file may have been deleted.
std::unique_ptr<ElfFile> openMappedFile(std::uint32_t pid, const MappedFile& mapped) {
    const std::string folder = fmt::format("/proc/{}/", pid);
    std::error_code ignored;
    const bool isExecutable = std::filesystem::read_symlink(folder + "exe", ignored) == mapped.path;
    for (const std::string& path : {folder + (isExecutable ? "exe" : "map_files/" + mapped.range),
                                    folder + "root" + mapped.path, mapped.path})
        if (auto file = ElfFile::open(path)) return file;
    return nullptr;
}

// The processes of a run share the plans for a binary, since many may load it.
class PlanCache {
public:
    using Key = std::tuple<std::uint64_t, std::string, bool>;

    Plans find(const Key& key) {
        const std::scoped_lock lock(mutex_);
        const auto known = plans_.find(key);
        return known != plans_.end() ? known->second : nullptr;
    }

    void add(const Key& key, const Plans& plans) {
        constexpr std::size_t kMostBinaries = 256;
        const std::scoped_lock lock(mutex_);
        if (plans_.size() == kMostBinaries) plans_.clear();
        plans_.emplace(key, plans);
    }

private:
    std::mutex mutex_;
    std::map<Key, Plans> plans_;
};

}  // namespace

void ProcessHooks::serve() {
    std::uint32_t stage = HookChannel::Asked;
    if (channel_.stage.load() != stage ||
        !channel_.stage.compare_exchange_strong(stage, HookChannel::Taken))
        return;
    const client::LongWork work(region_);
    if (channel_.question == HookChannel::Question::Hook)
        hook(HookChannel::Order(channel_.order));
    else
        findCopies(channel_.question == HookChannel::Question::FindGlibc);
    channel_.stage.store(HookChannel::Idle);
    client::futexWakeAll(channel_.stage);
}

void ProcessHooks::findCopies(bool isGlibc) {
    static PlanCache cache;
    binary_ = channel_.binary;
    const MappedFile mapped = fileMappedAt(process_.pid, binary_.begin);
    path_ = mapped.path;
    const PlanCache::Key key{binary_.identity, path_, isGlibc};
    plans_ = cache.find(key);
    if (!plans_) {
        std::vector<HookPlan> plans;
        if (const auto file = path_.empty() ? nullptr : openMappedFile(process_.pid, mapped))
            plans = isGlibc ? std::vector{planGlibcHooks(*file)} : planHooks(*file, path_);
        plans_ = std::make_shared<const std::vector<HookPlan>>(std::move(plans));
        if (!plans_->empty()) cache.add(key, plans_);
    }
    channel_.copiesFound = plans_->size();
    for (std::size_t place = 0; place < plans_->size(); ++place)
        channel_.copies.at(place) = describe((*plans_)[place], (*plans_)[place].whyNoHooks);
}

void ProcessHooks::hook(const HookChannel::Order& order) {
    if (!plans_ || order.copy >= plans_->size() || (*plans_)[order.copy].hooks.empty()) return;
    const HookPlan& plan = (*plans_)[order.copy];
    HookChannel::Copy& copy = channel_.copies.at(order.copy);
    try {
        const bool mayResumeWaits = (region_.forbidden.load() & client::need::kRestart) == 0;
        writeHooks(plan, {process_.pid, binary_.bias, mayResumeWaits}, order);
        copy.firstJump = binary_.bias + plan.hooks.front().start.address;
    } catch (const std::runtime_error& error) {
        copy = describe(plan, error.what());
    }
}

// Without hooks, any mapping that the binary makes may be the allocator's.
HookChannel::Copy ProcessHooks::describe(const HookPlan& plan,
                                         const std::string& whyNoHooks) const {
    const AddressSpan code = whyNoHooks.empty() ? plan.code : plan.binaryCode;
    const std::uint64_t bias = binary_.bias;
    HookChannel::Copy copy{
        .allocator = {bias + code.begin, bias + code.end, plan.family, false, plan.isWholeBinary,
                      bias + plan.freeLists.begin, bias + plan.freeLists.end},
        .malloc = plan.malloc != 0 ? bias + plan.malloc : 0,
        .hookBytes = hookBytesFor(plan)};
    const std::string_view family = nameOf(plan.family);
    const std::string name = std::filesystem::path(path_).filename();
    fmt::format_to_n(copy.arenaName.data(), copy.arenaName.size() - 1, "{} in {}", family, name);
    fmt::format_to_n(copy.notice.data(), copy.notice.size() - 1,
                     "The blocks of {} in {} were not recorded, so its memory counts by resident "
                     "pages and its leaks cannot be found. Tidemark cannot hook it, because {}.",
                     family, name, whyNoHooks.empty() ? "it was too busy" : whyNoHooks);
    return copy;
}

}  // namespace tidemark::server
