#include "server/host/variables/plain_names.hpp"

#include <algorithm>

#include "server/source/symbols/names.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kMaxNameBytes = 512;
constexpr std::size_t kMaxTemplateArgumentBytes = 40;

bool opensBracket(char c) { return c == '<' || c == '(' || c == '[' || c == '{'; }
bool closesBracket(char c) { return c == '>' || c == ')' || c == ']' || c == '}'; }

// The start of `text`: one character, or a bracket with all up to its end.
std::string_view firstGroup(std::string_view text) {
    std::size_t length = 0;
    int depth = 0;
    do {
        depth += opensBracket(text[length]) - closesBracket(text[length]);
    } while (++length < text.size() && depth > 0);
    return text.substr(0, length);
}

// The start of `text`, which is the name of an operator such as "operator<<".
std::string_view operatorName(std::string_view text) {
    constexpr std::string_view kCall = "operator()";
    return text.starts_with(kCall) ? kCall : text.substr(0, text.find('('));
}

bool startsWithOperator(std::string_view text) {
    constexpr std::string_view kWord = "operator";
    return text.size() > kWord.size() && text.starts_with(kWord) &&
           std::string_view(" ([<>=!+-*/%&|^~,").find(text[kWord.size()]) != std::string_view::npos;
}

void eraseAll(std::string& text, std::string_view part) {
    for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos;) {
        text.erase(at, part.size());
    }
}

// Rust ends each symbol with "::h" and 16 hexadecimal digits.
void dropRustHash(std::string& name) {
    const std::size_t at = name.rfind("::h");
    if (at != std::string::npos && name.size() - at == 19 &&
        name.find_first_not_of("0123456789abcdef", at + 3) == std::string::npos) {
        name.resize(at);
    }
}

}  // namespace

std::string plainName(std::string_view demangled) {
    std::string whole(demangled);
    for (const char* noise : {"(anonymous namespace)::", "[abi:cxx11]", "__cxx11::", "__1::"}) {
        eraseAll(whole, noise);
    }
    dropRustHash(whole);

    std::string name;
    for (std::string_view rest = whole; !rest.empty();) {
        const bool isOperator = (name.empty() || name.back() == ':') && startsWithOperator(rest);
        const std::string_view group = isOperator ? operatorName(rest) : firstGroup(rest);
        rest.remove_prefix(group.size());
        if (group[0] == '(') {
            rest.remove_prefix(std::min(rest.find("::"), rest.size()));  // such as " const"
        } else if (group == " ") {
            name.clear();  // it was the return type
        } else if (group[0] == '<' && group.size() > kMaxTemplateArgumentBytes) {
            name += "<...>";
        } else {
            name += group.starts_with("{lambda") ? "{lambda}" : group;
        }
    }
    limitLength(name);
    return name;
}

std::string plainSymbol(std::string_view symbol) {
    // In C, gcc calls a function's static "cache.0", and clang calls it "load.cache".
    std::string name = demangle(symbol.substr(0, symbol.find(".__uniq.")));
    while (true) {
        const std::size_t dot = name.find_last_not_of("0123456789");
        if (dot == std::string::npos || name[dot] != '.') break;
        name.resize(dot);
    }
    if (isMangled(symbol)) {
        name = demangle(name);
    } else if (const std::size_t dot = name.find('.'); dot != std::string::npos && dot > 0) {
        name.replace(dot, 1, "::");
    }
    return plainName(name);
}

std::string plainClass(std::string_view demangled) {
    for (const std::string_view wrapper :
         {"std::_Sp_counted_ptr_inplace<", "std::__1::__shared_ptr_emplace<"}) {
        if (!demangled.starts_with(wrapper)) continue;
        std::string inner = splitOutsideBrackets(demangled.substr(wrapper.size()), ",").front();
        if (inner.ends_with(" const")) inner.resize(inner.rfind(' '));
        // A space in "unsigned int" follows no return type.
        return splitOutsideBrackets(inner, " ").size() > 1 && inner.size() < kMaxNameBytes
                   ? inner
                   : plainName(inner);
    }
    return plainName(demangled);
}

std::vector<std::string> splitOutsideBrackets(std::string_view text, std::string_view separator) {
    std::vector<std::string> parts(1);
    while (!text.empty()) {
        if (text.starts_with(separator)) {
            parts.emplace_back();
            text.remove_prefix(separator.size());
        } else {
            const std::string_view group = firstGroup(text);
            parts.back() += group;
            text.remove_prefix(group.size());
        }
    }
    return parts;
}

void limitLength(std::string& name) {
    if (name.size() <= kMaxNameBytes) return;
    std::size_t length = kMaxNameBytes;
    while (length > 0 && (name[length] & 0xc0) == 0x80) --length;
    name.resize(length);
}

}  // namespace tidemark::server
