// Figures and users' text, ready to be shown.
#pragma once

#include <QStringList>
#include <string_view>

#include "server/query/shared_frames.hpp"

namespace tidemark::viewer {

// One line of bounded length, in which control characters are visible and do nothing.
QString displayText(std::string_view text);
QString displayText(const QString& text);
// Qt's tooltips guess at markup; this one shows `text` as it is.
QString plainTooltip(const QString& text);
// The parts that are not empty, with a dot between them.
QString dotted(std::initializer_list<QString> parts);
// The same, with a space between them.
QString joinSentences(QStringList parts);

QString bytesText(std::uint64_t bytes);
QString exactBytesText(std::uint64_t bytes);  // "1.50 KiB (1,536 bytes)"
QString countText(std::uint64_t count);
QString counted(std::uint64_t count, const char* noun);  // "1 block", "2 blocks"
// With a leading "~" if it is an estimate.
QString estimated(bool estimate, const QString& figure);
// An estimate gets a leading "~", and no count of single bytes.
QString sizeText(std::uint64_t bytes, bool estimate);
QString exactSizeText(std::uint64_t bytes, bool estimate);
// "1.50 MiB in 3 blocks", or only the size if the capture does not know its blocks.
QString inBlocksText(const server::Overview& overview, const QString& size, std::uint64_t count,
                     bool estimate);
QString durationText(server::Time duration, protocol::TimeUnit unit = {});
QString addressText(std::uint64_t address);
// A time in the capture, with just the digits that tell it from one `resolution` away.
QString instantText(server::Time time, server::Time resolution, protocol::TimeUnit unit = {});
// To the millisecond, or finer if that leaves fewer than three digits.
QString instantText(server::Time time, protocol::TimeUnit unit = {});
QString rangeText(server::TimeRange range, protocol::TimeUnit unit = {});

QString threadText(const server::Capture& capture, server::ThreadIndex thread);
QString scopeText(const server::Overview& overview, server::Scope scope);

// The frame that names a row's stacks.
struct Headline {
    QString function;
    QString location;
    QString caller;  // tells apart stacks that end in the same place

    // Such as Python's "<module>", of which the line says more.
    bool anonymous() const { return function.startsWith('<') && !location.isEmpty(); }
};

Headline headlineOf(const server::RowStacks& row);
// The short name of its function, and the count of a folded recursion.
QString frameText(const server::SourceFrame& frame);

}  // namespace tidemark::viewer
