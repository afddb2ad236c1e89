// A value for each stack that follows from its caller's value and its own frame. It is worked out
// once for each node of the stack tree that is asked for or lies above one that is.
#pragma once

#include <optional>
#include <vector>

#include "server/model/catalog.hpp"

namespace tidemark::server {

template <class Value>
class ValuesByStack {
public:
    // The empty stack has `Value{}`.
    explicit ValuesByStack(const Catalog& catalog) : catalog_(catalog) {}

    // `extend` takes the caller's value and the frame's AddressIndex.
    template <class Extend>
    Value of(StackIndex stack, const Extend& extend) {
        if (stack >= values_.size()) values_.resize(stack + 1);
        for (; !values_[stack]; stack = catalog_.stacks[stack].caller) unknown_.push_back(stack);
        Value value = *values_[stack];
        for (; !unknown_.empty(); unknown_.pop_back())
            values_[unknown_.back()] = value =
                extend(value, catalog_.stacks[unknown_.back()].frame);
        return value;
    }

    void forget() { values_.resize(1); }

private:
    const Catalog& catalog_;
    std::vector<std::optional<Value>> values_{Value{}};
    std::vector<StackIndex> unknown_;
};

}  // namespace tidemark::server
