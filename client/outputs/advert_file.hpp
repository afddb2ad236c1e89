#pragma once

#include "protocol/handshake.hpp"

namespace tidemark::client {

// Lets this user's viewers find the app and its token, for as long as this object lives.
class AdvertFile {
public:
    // Throws std::system_error, also if others could write to the folder.
    AdvertFile(const std::string& directory, const protocol::Advert& advert);
    AdvertFile(const AdvertFile&) = delete;
    AdvertFile& operator=(const AdvertFile&) = delete;
    ~AdvertFile();

private:
    void publish(const std::string& directory, protocol::ByteView contents);
    void close();

    int directory_ = -1;
    int file_ = -1;
    std::string name_;
};

}  // namespace tidemark::client
