#include "mock_app.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "protocol/tables.hpp"

namespace tidemark::test {

using namespace protocol;

namespace {

template <class Result>
Result checked(Result result) {
    if (result < 0) throw std::system_error(errno, std::generic_category(), "mock app");
    return result;
}

Bytes receive(int socket, std::size_t bytes) {
    Bytes received(bytes);
    if (bytes > 0) checked(::recv(socket, received.data(), bytes, MSG_WAITALL));
    return received;
}

}  // namespace

MockApp::MockApp(bool listens)
    : listener_(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))) {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    checked(::bind(listener_, reinterpret_cast<sockaddr*>(&address), size));
    checked(::getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size));
    port_ = ntohs(address.sin_port);
    const timeval patience{60, 0};
    checked(::setsockopt(listener_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
    if (listens) checked(::listen(listener_, 4));
}

MockApp::~MockApp() {
    for (const int descriptor : {listener_, viewer_, advert_}) ::close(descriptor);
}

void MockApp::advertise(const std::string& token, const std::string& host,
                        const std::string& output) {
    const std::string path = advertDirectory() + "/" + std::to_string(port_) + ".app";
    const Bytes advert =
        encode(Advert{77, "mock", "./mock -x", port_, host, port_, token, -1, output}).bytes;
    advert_ = checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    checked(::flock(advert_, LOCK_EX));
    checked(::write(advert_, advert.data(), advert.size()));
}

std::string MockApp::accept() {
    hangUp();
    viewer_ = checked(::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
    const HelloHeader hello = parseHelloHeader(receive(viewer_, kHelloHeaderBytes)).value();
    const Bytes token = receive(viewer_, hello.tokenBytes);
    return {token.begin(), token.end()};
}

std::string MockApp::admit(Verdict verdict) {
    std::string token = accept();
    send(encodeVerdict(verdict));
    return token;
}

void MockApp::send(ByteView bytes) const {
    checked(::send(viewer_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

std::string MockApp::awaitRequests(std::size_t count) const {
    const Bytes requests = receive(viewer_, count);
    return {requests.begin(), requests.end()};
}

void MockApp::stopListening() const { ::shutdown(listener_, SHUT_RDWR); }

void MockApp::hangUp() { ::close(std::exchange(viewer_, -1)); }

}  // namespace tidemark::test
