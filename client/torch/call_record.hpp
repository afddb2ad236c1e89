// Reads an at::RecordFunction, which describes a call of an operator or of an autograd node.
#pragma once

#include <string_view>

#include "client/stacks/peek.hpp"

namespace tidemark::client::torch {

// PyTorch's types change by version, so python/tidemark/_layout.py measures these on calls with
// known arguments. All but `name` are 0 if it could not.
struct Layout {
    const char* (*name)(const void* record);
    // Offsets in a RecordFunction.
    std::size_t sequenceNumber;
    std::size_t inputs;   // a pointer and a count
    std::size_t outputs;  // a std::vector
    // The tags of an IValue.
    std::size_t tensorTag;
    std::size_t listTag;
    std::size_t listElements;   // a std::vector in a ListImpl
    std::size_t tensorStorage;  // in a TensorImpl
    std::size_t storageData;    // in a StorageImpl
};

class CallRecord {
public:
    CallRecord(const void* record, const Layout& layout)
        : record_(reinterpret_cast<std::uintptr_t>(record)), layout_(layout) {}

    std::string_view name() const { return layout_.name(reinterpret_cast<const void*>(record_)); }

    // Shared by an operator and the node that it leaves for the backward pass; or negative.
    std::int64_t sequenceNumber() const {
        return isKnown() ? peek<std::int64_t>(record_ + layout_.sequenceNumber) : -1;
    }

    // These call `visit` with the start of each tensor's block. Inputs are there only as the call
    // starts, and outputs only as it ends.
    template <class Visit>
    void visitInputs(Visit visit) const {
        if (!isKnown()) return;
        const std::uintptr_t first = wordAt(record_ + layout_.inputs);
        const std::uintptr_t count = wordAt(record_ + layout_.inputs + kWord);
        visitValues(first, first + count * kValueBytes, visit);
    }

    template <class Visit>
    void visitOutputs(Visit visit) const {
        const std::uintptr_t vector = record_ + layout_.outputs;
        if (isKnown()) visitValues(wordAt(vector), wordAt(vector + kWord), visit);
    }

private:
    static constexpr std::size_t kWord = sizeof(std::uintptr_t);
    static constexpr std::size_t kValueBytes = 2 * kWord;  // an IValue: its payload, then its tag

    static std::uintptr_t wordAt(std::uintptr_t address) { return peek<std::uintptr_t>(address); }
    bool isKnown() const { return layout_.inputs != 0; }

    template <class Visit>
    void visitValues(std::uintptr_t value, std::uintptr_t end, Visit& visit,
                     bool inList = false) const {
        for (; value != end; value += kValueBytes) {
            const auto tag = peek<std::uint32_t>(value + kWord);
            if (tag == layout_.tensorTag) {
                // An undefined or sparse tensor has no storage, and an empty or meta one no data.
                const std::uintptr_t storage = wordAt(wordAt(value) + layout_.tensorStorage);
                if (storage != 0 && wordAt(storage + layout_.storageData) != 0)
                    visit(wordAt(storage + layout_.storageData));
            } else if (tag == layout_.listTag && !inList) {
                const std::uintptr_t vector = wordAt(value) + layout_.listElements;
                visitValues(wordAt(vector), wordAt(vector + kWord), visit, true);
            }
        }
    }

    std::uintptr_t record_;
    const Layout& layout_;
};

}  // namespace tidemark::client::torch
