// A capture has far fewer code addresses than frames, so what depends on frames alone is worked out
// once for each address.
#pragma once

#include <functional>

#include "server/query/sites.hpp"

namespace tidemark::server {

template <class Value>
class AddressMemo {
public:
    using Compute = std::function<Value(const std::vector<SourceFrame>&)>;

    AddressMemo(const Capture& capture, Compute compute)
        : capture_(capture), compute_(std::move(compute)) {}

    // Valid until the next call.
    const Value& operator()(std::uint32_t address) {
        if (address >= values_.size()) values_.resize(address + 1);
        std::optional<Value>& value = values_[address];
        return value ? *value : value.emplace(compute_(framesAt(capture_, address)));
    }

private:
    const Capture& capture_;
    Compute compute_;
    std::vector<std::optional<Value>> values_;
};

}  // namespace tidemark::server
