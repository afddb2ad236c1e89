#include "server/query/function_name.hpp"

#include <algorithm>
#include <cctype>

namespace tidemark::server {
namespace {

bool consume(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

std::string_view take(std::string_view& text, std::size_t bytes) {
    const std::string_view taken = text.substr(0, bytes);
    text.remove_prefix(taken.size());
    return taken;
}

std::string_view takeWord(std::string_view& text) {
    const auto end = std::find_if(text.begin(), text.end(),
                                  [](unsigned char c) { return !std::isalnum(c) && c != '_'; });
    return take(text, std::max<std::size_t>(end - text.begin(), 1));
}

// What follows the word "operator".
std::string_view takeOperator(std::string_view& text) {
    if (text.starts_with(' ')) return take(text, text.find_first_of("(<"));
    for (const std::string_view symbol : {"()", "[]", "<=>", "<<=", "<<", "<=", "<"}) {
        if (consume(text, symbol)) return symbol;
    }
    return take(text, text.find_first_of("(<[ "));
}

// Inside parentheses, '<' and '>' may be operators.
void skipBrackets(std::string_view& text) {
    int angles = 0;
    int others = 0;
    do {
        const char c = take(text, 1).front();
        others += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
        if (others == 0) angles += (c == '<') - (c == '>');
    } while (!text.empty() && (angles > 0 || others > 0));
}

void skipQualifiers(std::string_view& text) {
    for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
        consume(text, qualifier);
    }
}

}  // namespace

std::string bareFunctionName(std::string_view demangled) {
    std::string name;
    for (std::string_view rest = demangled; !rest.empty();) {
        if (consume(rest, "(anonymous namespace)::")) continue;
        if (rest.starts_with("{lambda")) {
            name += "{lambda}";
            skipBrackets(rest);
            consume(rest, "::operator()");
        } else if (rest.starts_with('(')) {
            skipBrackets(rest);
            skipQualifiers(rest);
        } else if (rest.starts_with('<') || rest.starts_with('[')) {
            skipBrackets(rest);
        } else if (consume(rest, " ")) {
            const bool wasReturnType = !rest.starts_with('<') && !rest.starts_with('[');
            if (wasReturnType) name.clear();
        } else {
            const std::string_view word = takeWord(rest);
            name += word;
            if (word == "operator") name += takeOperator(rest);
        }
    }
    return name.empty() ? std::string(demangled) : name;
}

}  // namespace tidemark::server
