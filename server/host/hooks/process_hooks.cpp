#include "server/host/hooks/process_hooks.hpp"

#include <fmt/core.h>
#include <filesystem>

#include "client/system/futex.hpp"
#include "server/host/hooks/hook_writer.hpp"
#include "server/host/hooks/mapped_file.hpp"
#include "server/host/resident/memory_layout.hpp"

namespace tidemark::server {
namespace {

using client::HookChannel;

PlanKind planKindOf(HookChannel::Question question) {
    if (question == HookChannel::Question::FindCopies) return PlanKind::Allocators;
    return question == HookChannel::Question::FindGlibc ? PlanKind::Glibc : PlanKind::Redirections;
}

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
        findCopies(planKindOf(channel_.question));
    channel_.stage.store(HookChannel::Idle);
    client::futexWakeAll(channel_.stage);
}

void ProcessHooks::findCopies(PlanKind kind) {
    binary_ = channel_.binary;
    kind_ = kind;
    const FileOfArea mapped = fileMappedAt(process_.pid, binary_.begin);
    path_ = mapped.path;
    const auto file = path_.empty() ? nullptr : openMappedFile(process_.pid, mapped);
    plans_ = file ? plansFor(kind, *file, path_) : std::make_shared<std::vector<HookPlan>>();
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
    const std::string cause = whyNoHooks.empty() ? "it was too busy" : whyNoHooks;
    const std::string notice =
        kind_ == PlanKind::Glibc ? "the C library's malloc cannot be hooked, because " + cause
        : kind_ == PlanKind::Redirections
            ? fmt::format(
                  "The program's {} were not recorded. Tidemark cannot hook {}, because {}.",
                  name.starts_with("libc.") ? "mappings" : "tensors", name, cause)
            : fmt::format(
                  "The blocks of {} in {} were not recorded, so its memory counts by "
                  "resident pages and its leaks cannot be found. Tidemark cannot hook it, "
                  "because {}.",
                  family, name, cause);
    notice.copy(copy.notice.data(), copy.notice.size() - 1);
    return copy;
}

}  // namespace tidemark::server
