// Writes pprof's profile.proto, gzipped. A message's fields may come in any order, so each string,
// function and location is written when it is first used.
#include <zlib.h>

#include <map>
#include <utility>

#include "client/text/utf8.hpp"
#include "server/output/export/stack_texts.hpp"
#include "server/output/export/stack_weights.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {
namespace {

enum ProfileField {
    SampleTypeField = 1,
    SampleField = 2,
    MappingField = 3,
    LocationField = 4,
    FunctionField = 5,
    StringField = 6,
    TimeField = 9,
    DurationField = 10,
    CommentField = 13,
    DefaultSampleTypeField = 14,
};

class ProtoMessage {
public:
    ProtoMessage& number(int field, std::uint64_t value) {
        varint(static_cast<std::uint64_t>(field) << 3);
        varint(value);
        return *this;
    }
    ProtoMessage& bytes(int field, std::string_view value) {
        varint(static_cast<std::uint64_t>(field) << 3 | 2);
        varint(value.size());
        encoded += value;
        return *this;
    }
    ProtoMessage& message(int field, const ProtoMessage& inner) {
        return bytes(field, inner.encoded);
    }

    std::string encoded;

private:
    void varint(std::uint64_t value) {
        for (; value >= 0x80; value >>= 7) encoded += static_cast<char>(value | 0x80);
        encoded += static_cast<char>(value);
    }
};

class Gzip {
public:
    explicit Gzip(Output& output) : output_(output) {
        constexpr int kGzipWindow = MAX_WBITS + 16;
        if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL,
                         Z_DEFAULT_STRATEGY) != Z_OK)
            throw std::bad_alloc();
    }
    Gzip(const Gzip&) = delete;
    ~Gzip() { deflateEnd(&stream_); }

    void write(std::string_view bytes, bool last) {
        stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
        stream_.avail_in = static_cast<uInt>(bytes.size());
        do {
            stream_.next_out = packed_.data();
            stream_.avail_out = static_cast<uInt>(packed_.size());
            deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH);
            output_.buffer().append(packed_.data(), stream_.next_out);
            output_.flushIfFull();
        } while (stream_.avail_out == 0);
    }

private:
    Output& output_;
    z_stream stream_{};
    std::array<Bytef, 16384> packed_{};
};

struct StackSample {
    HolderGroup group;
    std::array<std::uint64_t, 5> values{};  // as in kSampleTypes
};

constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kSampleTypes{{
    {"alloc_objects", "count"},
    {"alloc_space", "bytes"},
    {"inuse_objects", "count"},
    {"inuse_space", "bytes"},
    {"peak_space", "bytes"},
}};

// The indexes in kSampleTypes of those that the capture tells. An imported file may lack some.
std::vector<std::size_t> knownSampleTypes(const Overview& overview) {
    const protocol::Unknowns& unknown = overview.process.unknown;
    const std::array<bool, kSampleTypes.size()> isUnknown{unknown.turnover || unknown.blocks,
                                                          unknown.turnover, unknown.blocks, false,
                                                          overview.isOneInstant()};
    std::vector<std::size_t> known;
    for (std::size_t type = 0; type < isUnknown.size(); ++type)
        if (!isUnknown.at(type)) known.push_back(type);
    return known;
}

std::map<std::uint64_t, StackSample> samplesOf(ProcessExport& process) {
    std::map<std::uint64_t, StackSample> samples;
    const auto add = [&](BlockSet::Kind kind, std::size_t bytesAt, bool withCount) {
        for (HolderGroup& group : weighStacks(process, kind)) {
            StackSample& sample = samples[group.key];
            sample.values.at(bytesAt) = group.bytes;
            if (withCount) sample.values.at(bytesAt - 1) = group.count;
            sample.group = std::move(group);
        }
    };
    if (!overviewOf(process.capture).process.unknown.turnover)
        add(BlockSet::Kind::Allocated, 1, true);
    add(BlockSet::Kind::LiveAtEnd, 3, true);
    add(BlockSet::Kind::LiveAtPeak, 4, false);
    return samples;
}

class PprofWriter {
public:
    explicit PprofWriter(ExportRun& run) : run_(run), gzip_(run.outputs[0]) { stringOf(""); }

    void write() {
        writeHead();
        run_.forEachProcess([this](ProcessExport& process) {
            FrameMemo<std::uint64_t> frames(
                process.capture,
                eachFrame([this](const SourceFrame& frame) { return locationOf(frame, true); }));
            for (const auto& [key, sample] : samplesOf(process)) {
                throwIfStopped(run_.stop);
                writeSample(process, frames, sample);
                gzip_.write(std::exchange(profile_.encoded, {}), false);
            }
        });
        for (const std::string& warning : run_.warnings())
            profile_.number(CommentField, stringOf(warning));
        gzip_.write(profile_.encoded, true);
    }

private:
    static constexpr std::uint64_t kMappingId = 1;

    // isPprofExport() knows the file by this start.
    void writeHead() {
        const Overview& overview = overviewOf(*main_);
        for (const std::size_t index : types_) {
            const auto& [type, unit] = kSampleTypes.at(index);
            profile_.message(SampleTypeField,
                             ProtoMessage().number(1, stringOf(type)).number(2, stringOf(unit)));
        }
        profile_.number(DefaultSampleTypeField, stringOf(kSampleTypes.at(types_.back()).first));
        profile_.number(TimeField,
                        run_.isJob() ? run_.list.startUnixNs() : overview.process.startUnixNs);
        if (overview.process.timeUnit == protocol::TimeUnit::Nanoseconds)
            profile_.number(DurationField, run_.isJob() ? run_.list.end() : overview.end);
        // It has functions, files, lines and inlined calls, so pprof does not look for binaries.
        ProtoMessage mapping;
        mapping.number(1, kMappingId).number(5, stringOf(overview.programName()));
        for (const int has : {7, 8, 9, 10}) mapping.number(has, 1);
        profile_.message(MappingField, mapping);
    }

    void writeSample(const ProcessExport& process, FrameMemo<std::uint64_t>& frames,
                     const StackSample& sample) {
        const HolderGroup& group = sample.group;
        ProtoMessage message;
        forEachFrame(process.capture, group.stack, frames,
                     [&](std::uint64_t location) { message.number(1, location); });
        if (group.stack == 0) {
            const std::string& name = group.label.empty() ? group.poolName : group.label;
            message.number(1, locationOf({"[" + name + "]"}, false));
        }
        for (const std::size_t type : types_) message.number(2, sample.values.at(type));
        const auto tag = [&](std::string_view key, const std::string& text) {
            if (!text.empty())
                message.message(3,
                                ProtoMessage().number(1, stringOf(key)).number(2, stringOf(text)));
        };
        tag("pool", group.poolName);
        tag("label", group.label);
        if (run_.isJob()) {
            tag("process", process.listed.row.name);
            tag("pid", std::to_string(process.listed.row.pid));
        }
        profile_.message(SampleField, message);
    }

    std::uint64_t stringOf(std::string_view text) {
        const auto [entry, isNew] = strings_.try_emplace(std::string(text), strings_.size());
        if (isNew) profile_.bytes(StringField, escapeBytes(text));
        return entry->second;
    }

    std::uint64_t locationOf(const SourceFrame& frame, bool isCode) {
        const std::pair names(stringOf(isCode ? shortFunction(frame) : frame.function),
                              stringOf(frame.file));
        const auto [function, isNewFunction] = functions_.try_emplace(names, functions_.size() + 1);
        if (isNewFunction)
            profile_.message(FunctionField, ProtoMessage()
                                                .number(1, function->second)
                                                .number(2, names.first)
                                                .number(4, names.second));
        const auto [location, isNew] =
            locations_.try_emplace({function->second, frame.line}, locations_.size() + 1);
        if (isNew)
            profile_.message(
                LocationField,
                ProtoMessage()
                    .number(1, location->second)
                    .number(2, kMappingId)
                    .message(4, ProtoMessage().number(1, function->second).number(2, frame.line)));
        return location->second;
    }

    ExportRun& run_;
    CapturePtr main_ = run_.list.open(run_.list.main());
    std::vector<std::size_t> types_ = knownSampleTypes(overviewOf(*main_));
    Gzip gzip_;
    ProtoMessage profile_;  // what is not yet compressed
    std::unordered_map<std::string, std::uint64_t> strings_;
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> functions_;
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> locations_;
};

}  // namespace

void writePprof(ExportRun& run) { PprofWriter(run).write(); }

}  // namespace tidemark::server
