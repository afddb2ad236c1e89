// The index of a capture's file, kept in the cache so that only its first reader reads the events.
// It is derived data: one that is missing, stale or damaged is never an error, and nor is a cache
// that cannot be written.
#pragma once

#include "server/index/index_cache.hpp"
#include "server/index/sealed_file.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

class ChunkSource;

class StoredIndex {
public:
    // `version` tells one content of the file from another.
    StoredIndex(IndexCache cache, std::filesystem::path capture, std::uint64_t version)
        : cache_(std::move(cache)), capture_(std::move(capture)), version_(version) {}

    // `extra` transfers what the caller keeps beside the capture. Returns whether it was stored.
    bool save(const Capture& capture, const Transfer& extra) const;
    // Null unless there is a sound one. Its tables are mapped, and its events are read from
    // `chunks`.
    CapturePtr load(std::shared_ptr<const ChunkSource> chunks, const Transfer& extra) const;

    // For answers that took long to work out from the capture that this loaded. Both return whether
    // they succeeded.
    bool saveAnswer(const std::string& name, const Transfer& answer) const;
    bool loadAnswer(const std::string& name, const Transfer& answer) const;
    // Of the capture that this loaded; see MappedFile.
    void releasePages() const { mapped_.releasePages(); }

private:
    void add(const std::string& name, const Transfer& contents) const;

    IndexCache cache_;
    std::filesystem::path capture_;
    // Once loaded, this includes the index's checksum, since an answer refers to its rows.
    std::uint64_t version_;
    MappedFile mapped_;
};

}  // namespace tidemark::server
