#include "server/source/import/syntax/tree.hpp"

#include "server/source/import/syntax/fault.hpp"
#include "server/source/import/syntax/limits.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {

using Kind = Tree::Kind;

void Tree::clear() {
    nodes_.assign(1, {});
    texts_.clear();
    containersUsed_ = 0;
    items_ = 0;
}

Tree::Id Tree::add(const Node& node) {
    nodes_.push_back(node);
    return static_cast<Id>(nodes_.size() - 1);
}

Tree::Id Tree::addNumber(Kind kind, std::uint64_t bits) { return add({kind, 0, bits}); }

Tree::Id Tree::addText(Kind kind, std::string_view text) {
    texts_ += text;
    return add({kind, static_cast<std::uint32_t>(text.size()), texts_.size() - text.size()});
}

Tree::Id Tree::addContainer(Kind kind) {
    if (containersUsed_ == containers_.size()) containers_.emplace_back();
    containers_[containersUsed_].clear();
    return add({kind, 0, containersUsed_++});
}

void Tree::append(Id container, Id item) {
    containers_[nodes_[container].bits].push_back(item);
    ++items_;
}

std::uint64_t Tree::bytes() const {
    return nodes_.size() * sizeof(Node) + texts_.size() +
           containersUsed_ * sizeof(std::vector<Id>) + items_ * sizeof(Id);
}

void Value::refuse(std::string_view wanted) const {
    if (!*this) fail("'{}' is missing", name_);
    fail("'{}' is not {}", name_, wanted);
}

Value Value::required() const {
    if (!*this) refuse({});
    return *this;
}

Value Value::operator[](std::string_view key) const {
    if (!*this) return {*tree_, Tree::kNull, key};
    if (kind() != Kind::Map) refuse("a map of keys to values");
    const std::vector<Tree::Id>& items = tree_->containers_[node().bits];
    if (items.size() > 2 * kMaxKeys) failAtLimit(excerpt(name_), "{} keys", kMaxKeys);
    // From the back, since the last of equal keys wins.
    for (std::size_t end = items.size(); end >= 2; end -= 2) {
        const Tree::Node& found = tree_->nodes_[items[end - 2]];
        if (found.kind == Kind::Text &&
            std::string_view(tree_->texts_.data() + found.bits, found.textBytes) == key)
            return {*tree_, items[end - 1], key};
    }
    return {*tree_, Tree::kNull, key};
}

std::vector<Value> Value::items() const {
    if (!*this) return {};
    if (kind() != Kind::List) refuse("a list");
    std::vector<Value> values;
    values.reserve(tree_->containers_[node().bits].size());
    for (const Tree::Id item : tree_->containers_[node().bits])
        values.emplace_back(*tree_, item, name_);
    return values;
}

std::string_view Value::text() const {
    if (!*this) return {};
    if (kind() != Kind::Text && kind() != Kind::Numeral) refuse("a text");
    return {tree_->texts_.data() + node().bits, node().textBytes};
}

std::string Value::numeral() const {
    switch (kind()) {
        case Kind::Signed: return std::to_string(static_cast<std::int64_t>(node().bits));
        case Kind::Unsigned: return std::to_string(node().bits);
        case Kind::Numeral:
        case Kind::Text:
            if (text().size() > kMaxNumeralBytes)
                failAtLimit(excerpt(name_), "{} bytes for a number", kMaxNumeralBytes);
            return std::string(text());
        default: refuse("a number");
    }
}

std::uint64_t Value::count() const {
    if (kind() == Kind::Unsigned) return node().bits;
    return kind() == Kind::Numeral ? parseCount(text(), name_) : parseCount(numeral(), name_);
}

std::int64_t Value::integer() const { return parseInteger(numeral(), name_); }

std::int64_t Value::scaled(int decimals) const { return parseScaled(numeral(), decimals, name_); }

double Value::real() const { return parseReal(numeral(), name_); }

bool Value::flag() const {
    if (*this && kind() != Kind::Boolean) refuse("true or false");
    return node().bits != 0;
}

}  // namespace tidemark::server::importing
