#include "protocol/handshake.hpp"

#include <unistd.h>
#include <charconv>
#include <cstdlib>

#include "protocol/bytes.hpp"

namespace tidemark::protocol {
namespace {

constexpr std::string_view kHelloMagic = "TIDEHELO";
constexpr std::string_view kVerdictMagic = "TIDE";

}  // namespace

Bytes encodeHello(std::string_view token) {
    Bytes hello;
    append(hello, bytesOf(kHelloMagic));
    appendFixed(hello, kFormatVersion);
    appendFixed(hello, static_cast<std::uint32_t>(token.size()));
    append(hello, bytesOf(token));
    return hello;
}

std::optional<HelloHeader> parseHelloHeader(ByteView header) {
    ByteReader reader(header);
    if (header.size() < kHelloHeaderBytes || !reader.consume(kHelloMagic)) return std::nullopt;
    const HelloHeader hello{reader.fixed<std::uint32_t>(), reader.fixed<std::uint32_t>()};
    if (hello.tokenBytes > kMaxTokenBytes) return std::nullopt;
    return hello;
}

Bytes encodeVerdict(Verdict verdict) {
    Bytes reply;
    append(reply, bytesOf(kVerdictMagic));
    appendFixed(reply, verdict);
    return reply;
}

std::optional<Verdict> parseVerdict(ByteView reply) {
    ByteReader reader(reply);
    if (reply.size() < kVerdictBytes || !reader.consume(kVerdictMagic)) return std::nullopt;
    const auto verdict = reader.fixed<Verdict>();
    if (verdict > Verdict::TooManyViewers) return std::nullopt;
    return verdict;
}

bool tokensMatch(std::string_view expected, std::string_view offered) {
    volatile std::size_t difference = expected.size() ^ offered.size();
    for (std::size_t index = 0; index < offered.size() && !expected.empty(); ++index)
        difference = difference |
                     static_cast<unsigned char>(offered[index] ^ expected[index % expected.size()]);
    return difference == 0;
}

std::optional<Endpoint> parseEndpoint(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos) return std::nullopt;
    std::string_view host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']'))
        host = host.substr(1, host.size() - 2);
    else if (host.find(':') != std::string_view::npos)
        return std::nullopt;
    if (host.find_first_of("/[] ") != std::string_view::npos) return std::nullopt;

    Endpoint endpoint{std::string(host.empty() ? "127.0.0.1" : host)};
    const char* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + colon + 1, end, endpoint.port);
    if (parsed.ec != std::errc{} || parsed.ptr != end) return std::nullopt;
    return endpoint;
}

std::string toString(const Endpoint& endpoint) {
    const bool isIpv6 = endpoint.host.find(':') != std::string::npos;
    return (isIpv6 ? "[" + endpoint.host + "]" : endpoint.host) + ":" +
           std::to_string(endpoint.port);
}

std::string advertDirectory() {
    const char* const chosen = secure_getenv("TIDEMARK_RUNTIME_DIR");
    if (chosen != nullptr && *chosen != '\0') return chosen;
    return "/tmp/tidemark-" + std::to_string(geteuid());
}

}  // namespace tidemark::protocol
