// Names and numbers as text files spell them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tidemark::server::importing {

// A blank is a tab or any kind of space. Spreadsheets and web pages put in no-break ones.
std::size_t firstBlankBytes(std::string_view text);  // 0 if it starts with none
std::string_view trimmed(std::string_view text);
bool hasOtherSpace(std::string_view text);
std::string withPlainSpaces(std::string_view text);
std::string lowerCase(std::string_view text);
// Its letters and digits in lower case, so that "Thread ID" and "thread_id" are one keyword.
std::string keyword(std::string_view text);
// In quotes and cut short, for a message.
std::string excerpt(std::string_view text);
// The "```" around text that was copied from a README.
bool isCodeFence(std::string_view line);

// Whether one of the first lines does, after any blanks and in any case. `start` is in lower case.
bool hasLineThatStartsWith(std::string_view text, std::string_view start);
// Takes the first word off `text`, with the blanks around it.
std::string_view takeWord(std::string_view& text);

// These are exact, where a double would round addresses and nanoseconds. They throw a Fault that
// says what `name` should have been.

// Decimal, also as 12.0 or 1.2e1, or hexadecimal after 0x.
std::uint64_t parseCount(std::string_view text, std::string_view name);
std::int64_t parseInteger(std::string_view text, std::string_view name);
// Times ten to the power of `decimals`, rounded.
std::int64_t parseScaled(std::string_view text, int decimals, std::string_view name);
// With or without 0x.
std::uint64_t parseHex(std::string_view text, std::string_view name);
double parseReal(std::string_view text, std::string_view name);

// Nothing unless it is a whole number from 0 to 2^64, such as 12, 12.0 or 1.2e1.
std::optional<std::uint64_t> wholeValue(std::string_view text);
// For an id, which may be a name or a number: all spellings of one whole number give the same.
std::string identifier(std::string_view text);

// Nothing unless all of it is digits of that base.
std::optional<std::uint64_t> digitsValue(std::string_view text, int base = 10);

}  // namespace tidemark::server::importing
