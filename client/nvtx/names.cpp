#include "client/nvtx/names.hpp"

#include <array>
#include <mutex>
#include <set>

#include "client/system/utf8.hpp"

namespace tidemark::client::nvtx {
namespace {

constinit std::mutex tablesMutex;

void appendUtf8(std::string& text, char32_t code) {
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
    std::array<char, kMaxUtf8Bytes> bytes{};
    text.append(bytes.data(), writeUtf8(code, bytes.data()));
}

}  // namespace

std::string toUtf8(const char* text) { return text != nullptr ? text : ""; }

std::string toUtf8(const wchar_t* text) {
    std::string converted;
    for (; text != nullptr && *text != 0; ++text)
        appendUtf8(converted, static_cast<char32_t>(*text));
    return converted;
}

const std::string* intern(std::string text) {
    const TablesLocked locked;
    static auto* const texts = new std::set<std::string>;
    return &*texts->insert(std::move(text)).first;
}

void lockTables() { tablesMutex.lock(); }
void unlockTables() { tablesMutex.unlock(); }

}  // namespace tidemark::client::nvtx
