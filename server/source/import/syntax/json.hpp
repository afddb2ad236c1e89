// Walks JSON of any size. The caller steps through the outer punctuation, and each value inside it
// is cut out and parsed alone, so memory follows the largest record and a fault has a line number.
#pragma once

#include "server/source/import/syntax/input.hpp"
#include "server/source/import/syntax/tree.hpp"

namespace tidemark::server::importing {

// Makes a tree of one value.
class JsonParser {
public:
    JsonParser();
    ~JsonParser();

    // The tree starts afresh with each call.
    Tree::Id parse(std::string_view text);
    Tree& tree() { return tree_; }

private:
    struct Copier;

    Tree tree_;
    std::unique_ptr<Copier> copier_;
};

class JsonReader {
public:
    explicit JsonReader(Input& input) : input_(input) {}

    // These skip white space first, and lines that are comments or code fences.
    bool atEnd();
    bool isNext(char punctuation) { return skipFiller().starts_with(punctuation); }
    bool take(char punctuation);
    void expect(char punctuation);
    // Valid until the next one is read.
    Value value(std::string_view name);

    // Calls `readItem` up to the closing bracket. A comma may follow the last item.
    template <class ReadItem>
    void forEachUntil(char closing, ReadItem readItem) {
        while (!take(closing)) {
            readItem();
            if (!take(',')) return expect(closing);
        }
    }

private:
    std::string_view skipFiller();
    std::size_t lengthOfValue();

    Input& input_;
    JsonParser parser_;
    std::uint64_t line_ = 1;
};

}  // namespace tidemark::server::importing
