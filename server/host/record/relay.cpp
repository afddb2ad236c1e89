#include "server/host/record/relay.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "client/outputs/settings.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {
namespace {

// More than in an app: once that has ended, no checkpoint can be had for a viewer that is behind.
constexpr std::size_t kRelayHistoryBytes = std::size_t{64} << 20;

}  // namespace

Relay::Address Relay::chooseAddress(const std::string& address,
                                    const std::optional<std::string>& appToken) {
    const char* const variable = std::getenv("TIDEMARK_TOKEN");
    const std::string token =
        variable != nullptr && *variable != '\0' ? variable : appToken.value_or("");
    if (token.size() > protocol::kMaxTokenBytes)
        throw Error(fmt::format("the token is longer than {} bytes", protocol::kMaxTokenBytes));
    const client::ListenChoice choice = client::chooseListen(address, !token.empty());
    if (!choice.endpoint) throw Error(fmt::format("--listen {} {}", address, choice.objection));
    return {*choice.endpoint, token.empty() ? client::randomToken() : token};
}

Relay::Relay(Address address)
    : token_(std::move(address.token)),
      server_(client::ViewerServer::listen(
          {.endpoint = address.endpoint, .token = token_, .historyBytes = kRelayHistoryBytes})) {}

void Relay::advertise(const protocol::Process& process, const std::string& output,
                      protocol::StreamId stream) {
    protocol::Advert advert = client::advertOf(process, server_->endpoint(), token_, output);
    advert.stream = stream;
    advert_.emplace(protocol::advertDirectory(), advert);
}

}  // namespace tidemark::server
