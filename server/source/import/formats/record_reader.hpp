// Builds a capture from the records of docs/reference/jsonl.md, or the rows of events-csv.
#pragma once

#include "server/source/import/builder/made_up_addresses.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/record_fields.hpp"

namespace tidemark::server::importing {

class RecordReader {
public:
    explicit RecordReader(CaptureBuilder& builder) : builder_(builder) {}

    RecordNames& names() { return names_; }
    void read(const Value& record);
    Ending finish();

private:
    // Where the block is that the file knows by an id.
    struct Block {
        PoolId pool = 0;
        std::uint64_t address = 0;
        BlockId id = 0;
    };

    // These return whether they know the type.
    bool readBlockEvent(std::string_view type, const Value& record);
    bool readSpan(std::string_view type, const Value& record);
    bool readInstant(std::string_view type, const Value& record);
    bool readCheckpointPart(std::string_view type, const Value& record);
    bool readScanPart(std::string_view type, const Value& record);

    void allocate(const Value& record, std::string_view type);
    void release(const Value& record);
    void access(const Value& record);
    const Block* liveBlock(const Value& id) const;
    void readGap(const Value& record);
    void addLiveBlock(const Value& record, Restatement& restatement);
    void closeGap();

    CaptureBuilder& builder_;
    RecordNames names_{builder_};
    RecordFields fields_{builder_, names_};
    MadeUpAddresses addresses_;
    std::unordered_map<std::uint64_t, Block> blocks_;
    std::optional<GapInFile> gap_;
    std::optional<protocol::HeapScan> scan_;  // until its `scan_end`
    bool keepsIds_ = true;  // each block has the id in the capture that it has in the file
    std::uint64_t step_ = 0;
    bool hasProcess_ = false;
    bool hasEnding_ = false;
    Ending ending_{false};
};

}  // namespace tidemark::server::importing
