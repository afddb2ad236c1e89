#pragma once

#include "protocol/handshake.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

protocol::Advert advertOf(const protocol::Process& process, const protocol::Endpoint& endpoint,
                          const std::string& token, const std::string& output);

// Lets this user's viewers find the app and its token, for as long as this object lives.
class AdvertFile {
public:
    // Throws std::system_error, also if others could write to the folder.
    AdvertFile(const std::string& directory, const protocol::Advert& advert);
    AdvertFile(const AdvertFile&) = delete;
    AdvertFile& operator=(const AdvertFile&) = delete;
    ~AdvertFile();

    // Apps that were killed leave theirs, and on a server nobody may ever list them.
    void removeStaleOnes() const;

private:
    void publish(const std::string& directory, protocol::ByteView contents);
    void close();

    int directory_ = -1;
    int file_ = -1;
    std::string name_;
};

}  // namespace tidemark::client
