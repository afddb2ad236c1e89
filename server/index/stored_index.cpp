#include "server/index/stored_index.hpp"

#include "server/base/hash.hpp"
#include "server/model/capture.hpp"

namespace tidemark::server {
namespace {

constexpr const char* kIndexName = "index";

template <class Work>
bool succeeds(Work work) {
    try {
        work();
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

}  // namespace

void StoredIndex::add(const std::string& name, const Transfer& contents) const {
    const std::filesystem::path path = cache_.entryOf(capture_) / name;
    writeSealed(path, version_, cache_.roomIn(path.parent_path()), contents);
    cache_.trim(file_size(path));
}

bool StoredIndex::save(const Capture& capture, const Transfer& extra) const {
    return succeeds([&] {
        cache_.makeEmptyEntry(capture_);
        cache_.trim(0);
        add(kIndexName, [&](Archive& archive) {
            extra(archive);
            archive(const_cast<Capture&>(capture));
        });
    });
}

CapturePtr StoredIndex::load(std::shared_ptr<const ChunkSource> chunks,
                             const Transfer& extra) const {
    auto capture = std::make_shared<Capture>();
    const bool isLoaded = succeeds([&] {
        const std::filesystem::path entry = cache_.entryOf(capture_);
        MappedFile mapped = readSealed(entry / kIndexName, version_, [&](Archive& archive) {
            extra(archive);
            archive(*capture);
        });
        auto loaded = std::make_shared<StoredIndex>(cache_, canonical(capture_),
                                                    mixHash(version_, mapped.checksum));
        loaded->mapped_ = std::move(mapped);
        capture->storedIn = std::move(loaded);
        IndexCache::noteUse(entry);
    });
    if (!isLoaded) return nullptr;
    succeeds([this] { cache_.trim(0); });
    capture->reader = std::make_shared<ChunkReader>(std::move(chunks));
    return capture;
}

bool StoredIndex::saveAnswer(const std::string& name, const Transfer& answer) const {
    return succeeds([&] { add(name, answer); });
}

bool StoredIndex::loadAnswer(const std::string& name, const Transfer& answer) const {
    return succeeds([&] { readSealed(cache_.entryOf(capture_) / name, version_, answer); });
}

}  // namespace tidemark::server
