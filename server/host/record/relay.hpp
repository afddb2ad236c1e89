// Lets viewers in on behalf of an app, as the app itself would.
#pragma once

#include "client/outputs/advert_file.hpp"
#include "client/outputs/viewer_server.hpp"

namespace tidemark::server {

class Relay {
public:
    struct Address {
        protocol::Endpoint endpoint;
        std::string token;
    };

    // The token is $TIDEMARK_TOKEN, else `appToken`, else random. Throws Error.
    static Address chooseAddress(const std::string& address,
                                 const std::optional<std::string>& appToken);

    // Throws std::system_error.
    explicit Relay(Address address);

    client::ViewerServer& server() const { return *server_; }
    // So that this user's viewers find it, and its token. Throws std::system_error.
    void advertise(const protocol::Process& process, const std::string& output,
                   protocol::StreamId stream);

private:
    const std::string token_;
    std::unique_ptr<client::ViewerServer> server_;
    std::optional<client::AdvertFile> advert_;
};

}  // namespace tidemark::server
