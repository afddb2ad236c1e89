#include "viewer/wording/text.hpp"

#include "server/base/format.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::viewer {
namespace {

using server::Time;

constexpr qsizetype kLongestText = 2000;
constexpr Time kMillisecond = 1'000'000;
constexpr Time kSecond = 1'000'000'000;

QChar visible(QChar character) {
    constexpr char16_t kControlPictures = 0x2400;
    const char16_t code = character.unicode();
    if (code < 0x20) return static_cast<char16_t>(kControlPictures + code);
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (reorders || character.category() == QChar::Other_Control)
        return QChar::ReplacementCharacter;
    return character;
}

// ".123 45" for the part of `time` that is less than `unit`.
QString fractionText(std::uint64_t time, Time unit, Time resolution) {
    QString digits;
    int count = 0;
    for (Time place = unit; place > std::max<Time>(resolution, 1); place /= 10, ++count) {
        if (count % 3 == 0) digits += count == 0 ? QChar('.') : QChar(0x202f);
        digits += QString::number(time % place / (place / 10));
    }
    return digits;
}

}  // namespace

QString displayText(std::string_view text) {
    const auto bytes = std::min(static_cast<qsizetype>(text.size()), 4 * kLongestText + 4);
    return displayText(QString::fromUtf8(text.data(), bytes));
}

QString displayText(const QString& text) {
    QString shown = text.size() > kLongestText ? text.left(kLongestText) + "…" : text;
    for (QChar& character : shown) character = visible(character);
    return shown;
}

QString plainTooltip(const QString& text) {
    constexpr qsizetype kLongestUnwrapped = 100;
    if (text.isEmpty()) return {};
    return QString("<p style='white-space:%1'>%2</p>")
        .arg(text.size() > kLongestUnwrapped ? "pre-wrap" : "pre", text.toHtmlEscaped());
}

QString dotted(std::initializer_list<QString> parts) {
    QString joined;
    for (const QString& part : parts) {
        if (!part.isEmpty()) joined += joined.isEmpty() ? part : " · " + part;
    }
    return joined;
}

QString joinSentences(QStringList parts) {
    parts.removeAll(QString());
    return parts.join(' ');
}

QString bytesText(std::uint64_t bytes) { return displayText(server::formatBytes(bytes)); }

QString exactBytesText(std::uint64_t bytes) {
    if (bytes < 1024) return bytesText(bytes);
    return QString("%1 (%2 bytes)").arg(bytesText(bytes), countText(bytes));
}

QString countText(std::uint64_t count) { return displayText(server::formatCount(count)); }

QString counted(std::uint64_t count, const char* noun) {
    return countText(count) + ' ' + noun + (count == 1 ? "" : "s");
}

QString estimated(bool estimate, const QString& figure) { return estimate ? '~' + figure : figure; }

QString sizeText(std::uint64_t bytes, bool estimate) {
    return estimated(estimate, bytesText(bytes));
}

QString exactSizeText(std::uint64_t bytes, bool estimate) {
    return estimate ? sizeText(bytes, true) : exactBytesText(bytes);
}

QString inBlocksText(const server::Overview& overview, const QString& size, std::uint64_t count,
                     bool estimate) {
    if (overview.process.unknown.blocks) return size;
    return size + (estimate ? " in ~" : " in ") + counted(count, "block");
}

QString durationText(Time duration, protocol::TimeUnit unit) {
    return unit == protocol::TimeUnit::None ? "one instant"
                                            : displayText(server::formatTime(duration, unit));
}

QString addressText(std::uint64_t address) { return "0x" + QString::number(address, 16); }

QString instantText(Time time, Time resolution, protocol::TimeUnit unit) {
    if (unit == protocol::TimeUnit::None) return "its one instant";
    if (unit != protocol::TimeUnit::Nanoseconds) return durationText(time, unit);
    if (time == 0) return "0 s";
    const QString sign = time < 0 ? "−" : "";
    const std::uint64_t size = time < 0 ? 0 - static_cast<std::uint64_t>(time) : time;
    if (size < kSecond && resolution < kSecond / 10) {
        return sign + QString::number(size / kMillisecond) +
               fractionText(size, kMillisecond, resolution) + " ms";
    }
    const std::uint64_t seconds = size / kSecond;
    const QString fraction = fractionText(size, kSecond, resolution);
    if (seconds < 60) return sign + QString::number(seconds) + fraction + " s";
    const auto twoDigits = [](std::uint64_t n) {
        return QString::number(n).rightJustified(2, '0');
    };
    const QString minutes =
        seconds < 3600 ? QString::number(seconds / 60)
                       : QString::number(seconds / 3600) + ':' + twoDigits(seconds / 60 % 60);
    return sign + minutes + ':' + twoDigits(seconds % 60) + fraction;
}

QString instantText(Time time, protocol::TimeUnit unit) {
    return instantText(time, std::clamp<Time>(std::abs(time / 100), 1000, kMillisecond), unit);
}

QString rangeText(server::TimeRange range, protocol::TimeUnit unit) {
    const Time resolution = range.length() / 100;
    return instantText(range.begin, resolution, unit) + " to " +
           instantText(range.end, resolution, unit);
}

QString threadText(const server::Capture& capture, server::ThreadIndex thread) {
    if (thread == 0) return "unknown";
    const server::ThreadInfo info = server::describeThread(capture, thread);
    return info.name.empty() ? QString("thread %1").arg(info.systemId) : displayText(info.name);
}

QString scopeText(const server::Overview& overview, server::Scope scope) {
    if (scope.kind == server::Scope::Kind::Total) return "all pools";
    if (scope.kind == server::Scope::Kind::Place)
        return displayText(server::formatPlace(scope.key));
    for (const server::PoolInfo& pool : overview.pools) {
        if (pool.definition.id == static_cast<server::PoolId>(scope.key))
            return displayText(pool.definition.name);
    }
    return {};
}

Headline headlineOf(const server::RowStacks& row) {
    const server::SharedFrames shared =
        server::sharedFramesOf(row, server::RecursionShown::ByFunction, 2);
    const QString mark = displayText(shared.mark);
    if (shared.frames.empty()) return {"No stack", mark};
    const server::SharedFrame& first = shared.frames.front();
    Headline headline{displayText(first.name()), displayText(server::shortLocation(first.frame)),
                      shared.frames.size() > 1 ? displayText(shared.frames[1].name()) : QString()};
    // Rows are titled by the location of an anonymous function, and a mark is never the title.
    QString& aside = headline.anonymous() ? headline.function : headline.location;
    aside = (aside + ' ' + mark).trimmed();
    return headline;
}

QString frameText(const server::SourceFrame& frame) {
    return displayText(server::shortFunction(frame) + server::repeatsInWords(frame.repeats));
}

}  // namespace tidemark::viewer
