// Answers one recorded process when it asks for the allocators in a binary to be hooked; see
// client/rings/hook_channel.hpp.
#pragma once

#include "client/rings/region.hpp"
#include "protocol/records.hpp"
#include "server/host/hooks/hook_plan.hpp"

namespace tidemark::server {

// For the collector's thread.
class ProcessHooks {
public:
    ProcessHooks(const protocol::Process& process, client::Region& region)
        : process_(process), region_(region) {}

    // Call it after each read.
    void serve();

private:
    void findCopies(PlanKind kind);
    void hook(const client::HookChannel::Order& order);
    client::HookChannel::Copy describe(const HookPlan& plan, const std::string& whyNoHooks) const;

    const protocol::Process& process_;
    client::Region& region_;
    client::HookChannel& channel_ = region_.hooks;
    // Of the binary that was asked about last.
    client::HookChannel::Binary binary_{};
    std::string path_;
    PlanKind kind_{};
    Plans plans_;
};

}  // namespace tidemark::server
