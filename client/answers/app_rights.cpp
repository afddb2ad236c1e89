#include "client/answers/app_rights.hpp"

#include <unistd.h>

#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

procfs::Credentials ownCredentials() {
    std::vector<gid_t> groups(getgroups(0, nullptr));
    groups.resize(getgroups(static_cast<int>(groups.size()), groups.data()));
    return {geteuid(), getegid(), std::move(groups)};
}

// The C library's functions would change every thread.
bool setGroups(const procfs::Credentials& to) {
    return rawCall(SYS_setgroups, to.groups.size(), to.groups.data()) == 0 &&
           rawCall(SYS_setresgid, -1, to.group, -1) == 0;
}
bool setUser(const procfs::Credentials& to) { return rawCall(SYS_setresuid, -1, to.user, -1) == 0; }

}  // namespace

ActingAs::ActingAs(const procfs::Credentials& app)
    : own_(ownCredentials()),
      hasChanged_(app.user != geteuid()),
      isApp_(!hasChanged_ || (setGroups(app) && setUser(app))) {}

ActingAs::~ActingAs() {
    if (hasChanged_ && setUser(own_)) setGroups(own_);
}

// Only a debugger may look through another process's root, so that is avoided where it can be.
std::string asSeenBy(std::uint32_t pid, const std::string& path) {
    const std::string process = "/proc/" + std::to_string(pid);
    for (const auto& [own, entry] :
         {std::pair<std::string_view, const char*>("/dev/stdout", "/fd/1"),
          {"/dev/stderr", "/fd/2"},
          {"/dev/fd/", "/fd/"},
          {"/proc/self/", "/"}})
        if (path.starts_with(own)) return process + entry + path.substr(own.size());
    return procfs::hasOwnViewOfFiles(pid) ? process + "/root" + path : path;
}

}  // namespace tidemark::client
