#include "client/outputs/settings.hpp"

#include <netdb.h>
#include <strings.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tidemark::client {
namespace {

// Empty in a setuid program, whose caller must not choose what it writes or serves.
std::string variable(const char* name) {
    const char* const value = secure_getenv(name);
    return value != nullptr ? value : "";
}

bool isOneOf(const std::string& value, std::initializer_list<const char*> words) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return !strcasecmp(value.c_str(), word); });
}

std::optional<std::string> numericHost(const std::string& host) {
    if (host == "localhost") return "127.0.0.1";
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, nullptr, &found) != 0) return std::nullopt;
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    freeaddrinfo(found);
    return text.data();
}

bool isLoopback(const std::string& numeric) {
    return numeric.starts_with("127.") || numeric == "::1" || numeric.starts_with("::ffff:127.");
}

void readListen(Settings& settings) {
    const std::string value = variable("TIDEMARK_LISTEN");
    if (value.empty()) return;
    settings.listen.reset();
    settings.tryLaterPorts = false;
    if (isOneOf(value, {"off"})) return;
    const ListenChoice choice = chooseListen(value, !settings.token.empty());
    settings.listen = choice.endpoint;
    if (!settings.listen)
        settings.complaints.push_back("TIDEMARK_LISTEN=" + value + " " + choice.objection +
                                      "; no viewer can connect");
}

void readToken(Settings& settings) {
    settings.token = variable("TIDEMARK_TOKEN");
    if (settings.token.size() <= protocol::kMaxTokenBytes) return;
    settings.complaints.emplace_back("TIDEMARK_TOKEN is over 1024 bytes; using a random one");
    settings.token.clear();
}

void readWait(Settings& settings) {
    const std::string value = variable("TIDEMARK_WAIT");
    settings.waitForViewer = isOneOf(value, {"1", "true", "yes", "on"});
    if (!settings.waitForViewer && !isOneOf(value, {"", "0", "false", "no", "off"}))
        settings.complaints.push_back("TIDEMARK_WAIT=" + value + " is not 0 or 1; not waiting");
}

void readStacks(Settings& settings) {
    settings.stackDepth = readStackDepth();
    const std::string value = variable("TIDEMARK_STACKS");
    if (const std::string used = std::to_string(settings.stackDepth);
        !value.empty() && value != used)
        settings.complaints.push_back("TIDEMARK_STACKS=" + value + " is not a number from 0 to " +
                                      std::to_string(protocol::kMaxFrames) + "; using " + used);
}

void readOutput(Settings& settings) {
    settings.output = variable("TIDEMARK_OUTPUT");
    std::array<char, PATH_MAX> folder{};
    if (getcwd(folder.data(), folder.size()) != nullptr)
        settings.folder = std::string(folder.data()) + "/";
    settings.rank = findRank([](const std::string& name) { return variable(name.c_str()); });
}

}  // namespace

Rank findRank(const std::function<std::string(const std::string& name)>& valueOf) {
    for (const auto& [name, sizeName] : {std::pair("RANK", "WORLD_SIZE"),
                                         {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                         {"PMI_RANK", "PMI_SIZE"},
                                         {"SLURM_PROCID", "SLURM_NTASKS"}}) {
        const std::string value = valueOf(name);
        const char* const end = value.data() + value.size();
        std::int32_t number = -1;
        if (std::from_chars(value.data(), end, number).ptr == end && number >= 0)
            return {number, name, valueOf(sizeName) == "1"};
    }
    return {};
}

ListenChoice chooseListen(const std::string& address, bool hasChosenToken) {
    const std::optional<protocol::Endpoint> endpoint = protocol::parseEndpoint(address);
    if (!endpoint) return {.objection = "is not HOST:PORT"};
    const std::optional<std::string> host = numericHost(endpoint->host);
    if (!host) return {.objection = "names no known host"};
    if (!isLoopback(*host) && !hasChosenToken)
        return {.objection = "is open to other machines, so it needs TIDEMARK_TOKEN"};
    return {protocol::Endpoint{*host, endpoint->port}};
}

Settings readSettings() {
    Settings settings{.advertDirectory = protocol::advertDirectory()};
    readToken(settings);
    readListen(settings);
    if (settings.token.empty()) settings.token = randomToken();
    readWait(settings);
    readStacks(settings);
    readOutput(settings);
    return settings;
}

std::uint32_t readStackDepth() {
    constexpr std::uint32_t kDefault = 8192;
    const char* const value = secure_getenv("TIDEMARK_STACKS");
    if (value == nullptr) return kDefault;
    std::size_t depth = 0;
    const char* const end = value + std::strlen(value);
    const auto parsed = std::from_chars(value, end, depth);
    const bool isNumber = parsed.ec == std::errc{} && parsed.ptr == end;
    return isNumber ? static_cast<std::uint32_t>(std::min(depth, protocol::kMaxFrames)) : kDefault;
}

std::string outputPath(const Settings& settings, std::uint32_t pid, unsigned choice) {
    std::string path = settings.output.starts_with('/') ? "" : settings.folder;
    const std::string rank = std::to_string(std::max(settings.rank.number, 0));
    bool hasPid = false;
    bool hasRank = false;
    for (std::string_view rest = settings.output; !rest.empty();) {
        const std::string_view next = rest.substr(0, 2);
        const bool isField = next == "%p" || next == "%r" || next == "%%";
        hasPid = hasPid || next == "%p";
        hasRank = hasRank || next == "%r";
        path += next == "%p" ? std::to_string(pid) : next == "%r" ? rank : std::string(1, rest[0]);
        rest.remove_prefix(isField ? 2 : 1);
    }
    std::string mark = choice >= 1 && !hasPid ? "." + std::to_string(pid) : "";
    if (choice == 0 && settings.nameByRank && !hasRank) mark = ".rank" + rank;
    if (choice >= 2) mark += "." + std::to_string(choice);
    constexpr std::string_view kSuffix = ".tide";
    return path.insert(path.size() - (path.ends_with(kSuffix) ? kSuffix.size() : 0), mark);
}

std::uint64_t randomNumber() {
    std::uint64_t number = 0;
    arc4random_buf(&number, sizeof number);
    return number;
}

std::string randomToken() {
    std::array<char, 33> hex{};
    std::snprintf(hex.data(), hex.size(), "%016lx%016lx", randomNumber(), randomNumber());
    return hex.data();
}

}  // namespace tidemark::client
