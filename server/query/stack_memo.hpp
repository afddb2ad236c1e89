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

// What `convert` makes of each frame at an address, innermost first.
template <class Value>
using FrameMemo = AddressMemo<std::vector<Value>>;

template <class Convert>
auto eachFrame(Convert convert) {
    return [convert](const std::vector<SourceFrame>& frames) {
        std::vector<decltype(convert(frames.front()))> values;
        values.reserve(frames.size());
        for (const SourceFrame& frame : frames) values.push_back(convert(frame));
        return values;
    };
}

// Innermost first, and with the mark last.
template <class Value, class Visit>
void forEachFrame(const Capture& capture, StackIndex stack, FrameMemo<Value>& memo, Visit visit) {
    for (; stack != 0; stack = capture.catalog.stacks[stack].caller)
        for (const Value& value : memo(capture.catalog.stacks[stack].frame)) visit(value);
}

enum class EndMarks { Skipped, Visited };

// A value for each stack. The empty stack has Value{}, and so has an end mark that is skipped. To
// save memory only one stack in `kStacksPerValue` remembers its value, so an answer takes a few
// steps.
template <class Value, StackIndex kStacksPerValue = 4>
class StackMemo {
public:
    explicit StackMemo(const Catalog& catalog, EndMarks marks = EndMarks::Skipped)
        : catalog_(catalog), marks_(marks) {}

    // step(value of the caller, stack, address) gives a stack's value. Where needsCaller(address)
    // is false, it gets Value{} and no outer frame is looked at. Every call passes the same two.
    template <class NeedsCaller, class Step>
    Value of(StackIndex stack, const NeedsCaller& needsCaller, const Step& step) {
        Value value{};
        path_.clear();
        while (stack != 0) {
            if (remembers(stack) && known_[stack / kStacksPerValue]) {
                value = values_[stack / kStacksPerValue];
                break;
            }
            const StackNode node = catalog_.stacks[stack];
            if (marks_ == EndMarks::Skipped && isEndMark(catalog_, node)) break;
            path_.emplace_back(stack, node.frame);
            stack = needsCaller(node.frame) ? node.caller : 0;
        }
        steps_ += path_.size();
        if (values_.empty() && steps_ >= catalog_.stacks.size() / kStacksPerUnrememberedStep) {
            values_.resize(catalog_.stacks.size() / kStacksPerValue + 1);
            known_.resize(values_.size());
        }
        for (auto passed = path_.rbegin(); passed != path_.rend(); ++passed) {
            value = step(value, passed->first, passed->second);
            if (!remembers(passed->first)) continue;
            values_[passed->first / kStacksPerValue] = value;
            known_[passed->first / kStacksPerValue] = true;
        }
        return value;
    }

    // For a value that depends on every frame. step() gets the caller's value and the address.
    template <class Step>
    Value of(StackIndex stack, const Step& step) {
        return of(
            stack, [](AddressIndex /*address*/) { return true; },
            [&](const Value& outer, StackIndex /*stack*/, AddressIndex address) {
                return step(outer, address);
            });
    }

    void forget() {
        values_ = std::vector<Value>();
        known_.clear();
        steps_ = 0;
    }

private:
    // A few answers take less time than clearing a table for a million stacks, so the table is
    // made only after some steps.
    static constexpr std::size_t kStacksPerUnrememberedStep = 64;

    // The choice is a hash, since the stacks along one path are often evenly spaced.
    bool remembers(StackIndex stack) const {
        std::uint32_t hash = stack / kStacksPerValue * 0x9E3779B1U;
        hash = (hash ^ (hash >> 15)) * 0x85EBCA6BU;
        return (hash >> 24) % kStacksPerValue == stack % kStacksPerValue && !values_.empty();
    }

    const Catalog& catalog_;
    EndMarks marks_;
    std::size_t steps_ = 0;
    std::vector<Value> values_;
    std::vector<bool> known_;
    std::vector<std::pair<StackIndex, AddressIndex>> path_;
};

// As stackEndOf(), for many stacks.
class StackEnds {
public:
    explicit StackEnds(const Capture& capture)
        : capture_(capture), ends_(capture.catalog, EndMarks::Visited) {}

    StackEnd operator()(StackIndex stack) {
        return ends_.of(
            stack, [](AddressIndex /*address*/) { return true; },
            [this](StackEnd outer, StackIndex callee, AddressIndex /*address*/) {
                const bool isOutermost = capture_.catalog.stacks[callee].caller == 0;
                return isOutermost ? stackEndOf(capture_, callee) : outer;
            });
    }

private:
    const Capture& capture_;
    StackMemo<StackEnd> ends_;
};

// For each stack, the value of its innermost code address that has one other than Value{}.
template <class Value>
class InnermostValue {
public:
    InnermostValue(const Capture& capture, typename AddressMemo<Value>::Compute compute)
        : addresses_(capture.catalog.addresses.size()),
          ofAddress_(capture, std::move(compute)),
          ofStack_(capture.catalog) {}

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
