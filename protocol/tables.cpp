#include "protocol/tables.hpp"

#include <array>
#include <limits>
#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/schema.hpp"

namespace tidemark::protocol {
namespace {

template <class Record>
constexpr std::size_t kColumns =
    std::tuple_size_v<decltype(schema::columns(std::declval<Record&>()))>;

constexpr std::uint64_t largest(bool /*type*/) { return 1; }
constexpr std::uint64_t largest(PoolKind /*type*/) { return std::uint64_t(PoolKind::Managed); }
constexpr std::uint64_t largest(GpuWorkKind /*type*/) { return std::uint64_t(GpuWorkKind::Memset); }
constexpr std::uint64_t largest(AccessKind /*type*/) { return std::uint64_t(AccessKind::Possible); }
constexpr std::uint64_t largest(AnomalyKind /*type*/) { return kAnomalyKinds - 1; }
constexpr std::uint64_t largest(ScopeKind /*type*/) { return std::uint64_t(ScopeKind::Pool); }
constexpr std::uint64_t largest(Origin /*type*/) { return std::uint64_t(Origin::ImportedWindow); }
constexpr std::uint64_t largest(TimeUnit /*type*/) { return std::uint64_t(TimeUnit::None); }
constexpr std::uint64_t largest(NoticeKind /*type*/) { return std::uint64_t(NoticeKind::Killed); }
constexpr std::uint64_t largest(ScanMoment /*type*/) { return std::uint64_t(ScanMoment::AtExit); }
constexpr std::uint64_t largest(Reach /*type*/) { return std::uint64_t(Reach::LostIndirectly); }
constexpr std::uint64_t largest(ResidentKind /*type*/) { return kResidentKinds - 1; }
constexpr std::uint64_t largest(ResidentMoment /*type*/) { return kResidentMoments - 1; }
constexpr std::uint64_t largest(JobProcess::State /*type*/) {
    return std::uint64_t(JobProcess::State::LeftRunning);
}
template <std::integral T>
constexpr std::uint64_t largest(T /*type*/) {
    return std::numeric_limits<std::make_unsigned_t<T>>::max();
}

class ColumnWriter {
public:
    template <class T>
    void put(const T& value) {
        const auto bits = static_cast<std::uint64_t>(value);
        appendVarint(bytes_, std::is_signed_v<T> ? zigzag(bits) : bits);
    }
    template <class T>
    void put(const schema::Delta<T>& delta) {
        const auto bits = static_cast<std::uint64_t>(delta.value);
        appendVarint(bytes_, zigzag(bits - std::exchange(last_, bits)));
    }
    void put(const schema::Pool& pool) { put(pool.value); }
    void put(double value) { appendFixed(bytes_, value); }
    void put(const std::string& text) { appendSized(bytes_, bytesOf(text)); }
    void put(const std::vector<std::uint64_t>& values) {
        put(values.size());
        std::array<std::uint8_t, kMaxWholeStackFrames * kMaxVarintBytes> coded;
        for (std::size_t first = 0; first < values.size(); first += kMaxWholeStackFrames) {
            std::uint8_t* end = coded.data();
            for (std::size_t at = first; at < std::min(values.size(), first + kMaxWholeStackFrames);
                 ++at)
                end = putVarint(end, values[at]);
            append(bytes_, {coded.data(), end});
        }
    }

    ByteView bytes() const { return bytes_; }

private:
    Bytes bytes_;
    std::uint64_t last_ = 0;
};

class ColumnReader {
public:
    void open(ByteView bytes) {
        reader_ = ByteReader(bytes);
        present_ = true;
    }

    template <class T>
    void getIfPresent(T& value) {
        if (present_) get(value);
    }

private:
    std::uint64_t upTo(std::uint64_t limit) {
        const std::uint64_t value = reader_.varint();
        if (value > limit) throw FormatError("a value is out of range");
        return value;
    }

    template <class T>
    void get(T& value) {
        const std::uint64_t bits = upTo(largest(T{}));
        value = static_cast<T>(std::is_signed_v<T> ? unzigzag(bits) : bits);
    }
    template <class T>
    void get(schema::Delta<T>& delta) {
        last_ += unzigzag(reader_.varint());
        delta.value = static_cast<T>(last_);
    }
    void get(schema::Pool& pool) { pool.value = static_cast<PoolId>(upTo(kMaxPools - 1)); }
    void get(double& value) { value = reader_.fixed<double>(); }
    void get(std::string& text) { text = textOf(reader_.sized()); }
    void get(std::vector<std::uint64_t>& values) {
        values.resize(upTo(kMaxWholeStackFrames));
        for (std::uint64_t& value : values) value = reader_.varint();
    }

    ByteReader reader_;
    std::uint64_t last_ = 0;
    bool present_ = false;
};

template <class Record>
void writeRows(Payload& payload, std::span<Record> rows) {
    std::array<ColumnWriter, kColumns<Record>> columns;
    for (Record& row : rows) {
        ColumnWriter* column = columns.data();
        std::apply([&](const auto&... values) { (column++->put(values), ...); },
                   schema::columns(row));
    }
    appendVarint(payload.bytes, rows.size());
    appendVarint(payload.bytes, rows.empty() ? 0 : columns.size());
    if (rows.empty()) return;
    for (const ColumnWriter& column : columns) {
        appendSized(payload.bytes, column.bytes());
        payload.columnEnds.push_back(payload.bytes.size());
    }
}

template <class Record>
void writeTable(Payload& payload, std::vector<Record>& rows) {
    writeRows(payload, std::span(rows));
}

template <class Record>
void writeTable(Payload& payload, Record& onlyRow) {
    writeRows(payload, std::span(&onlyRow, 1));
}

// Returns the number of rows.
std::size_t openColumns(ByteReader& reader, std::span<ColumnReader> columns) {
    const std::uint64_t rows = reader.varint();
    const std::uint64_t stored = reader.varint();
    if (rows > kMaxRows) throw FormatError("a table is past the limit of 262,144 rows");
    if (rows > reader.remaining()) throw FormatError("a table has more rows than bytes");
    for (std::uint64_t index = 0; index < stored; ++index) {
        const ByteView bytes = reader.sized();
        if (index < columns.size()) columns[index].open(bytes);
    }
    return rows;
}

template <class Record>
void readTable(ByteReader& reader, std::vector<Record>& rows) {
    std::array<ColumnReader, kColumns<Record>> columns;
    rows.resize(openColumns(reader, columns));
    for (Record& row : rows) {
        ColumnReader* column = columns.data();
        std::apply([&](auto&&... values) { (column++->getIfPresent(values), ...); },
                   schema::columns(row));
        if constexpr (std::is_same_v<Record, WholeStack>)
            if (row.modules.size() != row.offsets.size())
                throw FormatError("a stack's modules and offsets differ in number");
    }
}

template <class Record>
void readTable(ByteReader& reader, Record& onlyRow) {
    std::vector<Record> rows;
    readTable(reader, rows);
    if (rows.size() != 1) throw FormatError("a table must have one row");
    onlyRow = std::move(rows.front());
}

}  // namespace

template <class T>
Payload encode(const T& contents) {
    Payload payload;
    // The schema serves both directions, so it takes mutable records; nothing is changed here.
    std::apply(
        [&](auto&... tables) {
            appendVarint(payload.bytes, sizeof...(tables));
            (writeTable(payload, tables), ...);
        },
        schema::tables(const_cast<T&>(contents)));
    return payload;
}

template <class T>
T decode(ByteView payload) {
    T contents;
    ByteReader reader(payload);
    const std::uint64_t stored = reader.varint();
    std::uint64_t index = 0;
    std::apply(
        [&](auto&... tables) { ((index++ < stored ? readTable(reader, tables) : void()), ...); },
        schema::tables(contents));
    return contents;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define TIDEMARK_PAYLOAD(T)            \
    template Payload encode(const T&); \
    template T decode(ByteView)
// NOLINTEND(bugprone-macro-parentheses)

TIDEMARK_PAYLOAD(Process);
TIDEMARK_PAYLOAD(Definitions);
TIDEMARK_PAYLOAD(Timeline);
TIDEMARK_PAYLOAD(Gpu);
TIDEMARK_PAYLOAD(CheckpointStart);
TIDEMARK_PAYLOAD(LiveBlocks);
TIDEMARK_PAYLOAD(SiteStates);
TIDEMARK_PAYLOAD(CheckpointEnd);
TIDEMARK_PAYLOAD(HeapScan);
TIDEMARK_PAYLOAD(ResidentBreakdown);
TIDEMARK_PAYLOAD(JobChanges);
TIDEMARK_PAYLOAD(End);
TIDEMARK_PAYLOAD(Tick);
TIDEMARK_PAYLOAD(Symbols);
TIDEMARK_PAYLOAD(Advert);

}  // namespace tidemark::protocol
