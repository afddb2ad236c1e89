// Call stacks as exports write them. Each frame is put into words once, since a deep recursion has
// the same few frames thousands of times.
#pragma once

#include <functional>
#include <unordered_map>

#include "server/model/capture.hpp"
#include "server/query/frames.hpp"

namespace tidemark::server {

// What `convert` makes of each frame. It gets marks too.
template <class Value>
class ConvertedFrames {
public:
    ConvertedFrames(const Capture& capture, std::function<Value(const SourceFrame&)> convert)
        : catalog_(capture.catalog), convert_(std::move(convert)) {}

    // Innermost first.
    const std::vector<Value>& at(AddressIndex address) {
        const auto [entry, isNew] = values_.try_emplace(address);
        if (isNew) {
            std::vector<SourceFrame> frames;
            appendFrames(catalog_, address, frames);
            for (const SourceFrame& frame : frames) entry->second.push_back(convert_(frame));
        }
        return entry->second;
    }

    template <class Visit>
    void forEach(StackIndex stack, const Visit& visit) {
        for (; stack != 0; stack = catalog_.stacks[stack].caller)
            for (const Value& value : at(catalog_.stacks[stack].frame)) visit(value);
    }

private:
    const Catalog& catalog_;
    std::function<Value(const SourceFrame&)> convert_;
    std::unordered_map<AddressIndex, std::vector<Value>> values_;
};

// Innermost first, joined by semicolons, and with the mark last.
class StackTexts {
public:
    explicit StackTexts(const Capture& capture);

    std::string operator()(protocol::Id stack);

private:
    ConvertedFrames<std::string> frames_;
};

// Numbers the stacks that an export refers to, from 1. Most nodes of the stack tree are only the
// callers of others, and are not listed.
class ListedStacks {
public:
    // `list` is called once for each stack, at its first use.
    explicit ListedStacks(std::function<void(std::uint64_t number, StackIndex)> list)
        : list_(std::move(list)) {}

    // 0 for no stack.
    std::uint64_t numberOf(protocol::Id stack);
    void addThoseOfSites(const Capture& capture, const std::stop_token& stop);

private:
    std::function<void(std::uint64_t, StackIndex)> list_;
    std::vector<std::uint32_t> numbers_;  // by stack
    std::uint32_t listed_ = 0;
};

}  // namespace tidemark::server
