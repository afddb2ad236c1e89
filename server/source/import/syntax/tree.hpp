// The plain values of a pickle or a JSON record. They lie in flat arrays and refer to one another
// by number, so neither depth nor a cycle costs any call stack.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tidemark::server::importing {

class Tree {
public:
    using Id = std::uint32_t;
    static constexpr Id kNull = 0;

    enum class Kind : std::uint8_t {
        Null,
        Boolean,
        Signed,
        Unsigned,
        Numeral,  // a number, still as text
        Text,
        List,
        Map,  // its items are a key, its value, the next key, and so on
    };

    Tree() { clear(); }
    // Keeps the storage.
    void clear();

    Id addNumber(Kind kind, std::uint64_t bits);
    Id addText(Kind kind, std::string_view text);
    Id addContainer(Kind kind);
    void append(Id container, Id item);

    Kind kind(Id id) const { return nodes_[id].kind; }
    std::size_t size() const { return nodes_.size(); }
    // Roughly, the memory that it takes.
    std::uint64_t bytes() const;

private:
    friend class Value;

    struct Node {
        Kind kind = Kind::Null;
        std::uint32_t textBytes = 0;
        std::uint64_t bits = 0;  // a number, an offset in `texts_` or an index in `containers_`
    };

    Id add(const Node& node);

    std::vector<Node> nodes_;
    std::string texts_;
    std::vector<std::vector<Id>> containers_;
    std::size_t containersUsed_ = 0;
    std::uint64_t items_ = 0;
};

// One value, and the key under which it was found. Asking for the wrong type throws a Fault that
// names the key. A missing value is null, and null is an empty list or map.
class Value {
public:
    Value(const Tree& tree, Tree::Id id, std::string_view name)
        : tree_(&tree), id_(id), name_(name) {}

    Tree::Id id() const { return id_; }
    std::string_view name() const { return name_; }
    Tree::Kind kind() const { return tree_->kind(id_); }
    explicit operator bool() const { return kind() != Tree::Kind::Null; }

    // Itself, unless it is missing.
    Value required() const;
    Value missing() const { return {*tree_, Tree::kNull, name_}; }
    Value operator[](std::string_view key) const;
    std::vector<Value> items() const;

    // Numbers may be written as text.
    std::uint64_t count() const;
    std::int64_t integer() const;
    std::int64_t scaled(int decimals) const;  // see parseScaled()
    double real() const;
    std::string numeral() const;
    std::uint64_t countOr(std::uint64_t otherwise) const { return *this ? count() : otherwise; }
    std::int64_t integerOr(std::int64_t otherwise) const { return *this ? integer() : otherwise; }

    bool flag() const;              // false if missing
    std::string_view text() const;  // empty if missing; a numeral as it was written

private:
    const Tree::Node& node() const { return tree_->nodes_[id_]; }
    [[noreturn]] void refuse(std::string_view wanted) const;

    const Tree* tree_;
    Tree::Id id_;
    std::string_view name_;
};

}  // namespace tidemark::server::importing
