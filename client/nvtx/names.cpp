#include "client/nvtx/names.hpp"

#include <mutex>
#include <set>

namespace tidemark::client::nvtx {
namespace {

constinit std::mutex tablesMutex;

// wcstombs would depend on the app's locale.
void appendUtf8(std::string& text, char32_t code) {
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
    const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    const unsigned lead = following == 0 ? 0 : 0xFF80U >> following;
    text += static_cast<char>(lead | code >> 6 * following);
    for (int left = following - 1; left >= 0; --left)
        text += static_cast<char>(0x80 | (code >> 6 * left & 0x3F));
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
