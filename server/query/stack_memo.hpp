// Works out facts about stacks without walking each of them to its end. A fact about a code address
// is worked out once, and a fact about a stack follows from its innermost frame and from the same
// fact about its caller.
#pragma once

#include <functional>

#include "server/model/capture.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {

// A value for each code address, made from its frames when it is first asked for.
template <class Value>
class AddressMemo {
public:
    using Compute = std::function<Value(const std::vector<SourceFrame>&)>;

    AddressMemo(const Capture& capture, Compute compute)
        : capture_(capture), compute_(std::move(compute)) {}

    // Valid until the next call.
    const Value& operator()(AddressIndex address) {
        if (address >= values_.size()) values_.resize(address + 1);
        std::optional<Value>& value = values_[address];
        return value ? *value : value.emplace(compute_(framesAt(capture_, address)));
    }

private:
    const Capture& capture_;
    Compute compute_;
    std::vector<std::optional<Value>> values_;
};

// Whether the frame is no code, but says that the stack was cut or could not be finished.
inline bool isEndMark(const Catalog& catalog, const StackNode& node) {
    if (node.caller != 0) return false;
    const auto& address = catalog.addresses[node.frame];
    return address.module == 0 && (address.offset == protocol::kCutStackMark ||
                                   address.offset == protocol::kUnfinishedStackMark);
}

// A value for each stack. The empty stack has Value{}, and so has an end mark. To save memory only
// one stack in a few remembers its value, so an answer takes a few steps.
template <class Value>
class StackMemo {
public:
    explicit StackMemo(const Capture& capture) : catalog_(capture.catalog) {}

    // step(value of the caller, stack, address) gives a stack's value. Where needsCaller(address)
    // is false, it gets Value{} and no outer frame is looked at. Every call passes the same two.
    template <class NeedsCaller, class Step>
    Value of(StackIndex stack, const NeedsCaller& needsCaller, const Step& step) {
        if (values_.empty()) {
            values_.resize(catalog_.stacks.size() / kStacksPerValue + 1);
            known_.resize(values_.size());
        }
        Value value{};
        path_.clear();
        while (stack != 0) {
            if (remembers(stack) && known_[stack / kStacksPerValue]) {
                value = values_[stack / kStacksPerValue];
                break;
            }
            const StackNode node = catalog_.stacks[stack];
            if (isEndMark(catalog_, node)) break;
            path_.emplace_back(stack, node.frame);
            stack = needsCaller(node.frame) ? node.caller : 0;
        }
        for (auto passed = path_.rbegin(); passed != path_.rend(); ++passed) {
            value = step(value, passed->first, passed->second);
            if (!remembers(passed->first)) continue;
            values_[passed->first / kStacksPerValue] = value;
            known_[passed->first / kStacksPerValue] = true;
        }
        return value;
    }

private:
    static constexpr StackIndex kStacksPerValue = 4;

    // The choice is a hash, since the stacks along one path are often evenly spaced.
    static bool remembers(StackIndex stack) {
        std::uint32_t hash = stack / kStacksPerValue * 0x9E3779B1U;
        hash = (hash ^ (hash >> 15)) * 0x85EBCA6BU;
        return (hash >> 24) % kStacksPerValue == stack % kStacksPerValue;
    }

    const Catalog& catalog_;
    std::vector<Value> values_;
    std::vector<bool> known_;
    std::vector<std::pair<StackIndex, AddressIndex>> path_;
};

// For each stack, the value of its innermost code address that has one other than Value{}.
template <class Value>
class InnermostValue {
public:
    InnermostValue(const Capture& capture, typename AddressMemo<Value>::Compute compute)
        : addresses_(capture.catalog.addresses.size()),
          ofAddress_(capture, std::move(compute)),
          ofStack_(capture) {}

    Value operator()(StackIndex stack) {
        // Often no address has a value, as when a rule is about Python and the program is not. That
        // is worth finding out once more stacks have been asked about than there are addresses.
        if (++asked_ == addresses_) isBlank_ = !anyAddressHasValue();
        if (isBlank_) return {};
        return ofStack_.of(
            stack, [this](AddressIndex address) { return ofAddress_(address) == Value{}; },
            [this](const Value& outer, StackIndex /*stack*/, AddressIndex address) {
                return outer != Value{} ? outer : ofAddress_(address);
            });
    }

private:
    bool anyAddressHasValue() {
        for (AddressIndex address = 1; address < addresses_; ++address)
            if (ofAddress_(address) != Value{}) return true;
        return false;
    }

    std::size_t addresses_;
    std::size_t asked_ = 0;
    bool isBlank_ = false;
    AddressMemo<Value> ofAddress_;
    StackMemo<Value> ofStack_;
};

}  // namespace tidemark::server
