#pragma once

#include <string>

namespace tidemark::client::nvtx {

// Both take null as no text.
std::string toUtf8(const char* text);
std::string toUtf8(const wchar_t* text);

// The handle of a domain or a registered string. Equal texts get the same one, which lasts for
// good.
const std::string* intern(std::string text);

// Keeps NVTX's tables whole across fork.
void lockTables();
void unlockTables();

struct TablesLocked {
    TablesLocked() { lockTables(); }
    TablesLocked(const TablesLocked&) = delete;
    TablesLocked& operator=(const TablesLocked&) = delete;
    ~TablesLocked() { unlockTables(); }
};

}  // namespace tidemark::client::nvtx
