#include "server/source/symbols/binary_cache.hpp"

#include <algorithm>

#include "server/source/symbols/binary.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxCachedBinaries = 64;

}  // namespace

std::shared_ptr<Binary> BinaryCache::find(const protocol::ModuleDef& module) {
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
        // A stripped copy has the same build id, so it must be the same file as well.
        std::error_code ignored;
        return entry.buildId == module.buildId &&
               (entry.path == module.path ||
                std::filesystem::equivalent(entry.path, module.path, ignored));
    });
    if (found == entries_.end()) return nullptr;
    if (found->binary->hasChanged()) {
        entries_.erase(found);
        return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found);
    return found->binary;
}

void BinaryCache::offer(const protocol::ModuleDef& module, std::shared_ptr<Binary> binary) {
    if (module.buildId.empty() || !binary->found()) return;
    entries_.push_front({module.path, module.buildId, std::move(binary)});
    if (entries_.size() > kMaxCachedBinaries) entries_.pop_back();
}

}  // namespace tidemark::server
