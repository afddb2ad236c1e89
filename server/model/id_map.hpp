// Turns the stream's ids into dense indexes; 0 stands for none on both sides.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "server/model/shared_log.hpp"

namespace tidemark::server {

// A copy may be read on another thread while the original grows, and may then know some later ids
// too.
class IdMap {
public:
    // `noun` names the kind of id in errors, and is a literal.
    explicit IdMap(const char* noun);

    bool contains(protocol::Id id) const {
        return id <= lastInOrder() || slotOf(id).id.load() == id;
    }
    // Throws FormatError if `id` is not defined.
    std::uint32_t at(protocol::Id id) const;
    // `id` is new.
    void add(protocol::Id id, std::uint32_t index);

    void transfer(Archive& archive);

private:
    struct Slot {
        std::atomic<protocol::Id> id;
        std::uint32_t index = 0;
    };

    protocol::Id lastInOrder() const { return lastUnchanged_ + inOrder_.size(); }
    Slot& slotOf(protocol::Id id) const;
    void place(protocol::Id id, std::uint32_t index);
    void addOutOfOrder(protocol::Id id, std::uint32_t index);

    const char* noun_;
    // Writers count ids from 1, so each is its own index until something is defined a second time.
    // The ids after that are in a list. Only a checkpoint after a gap gives ids out of order.
    protocol::Id lastUnchanged_ = 0;
    SharedLog<std::uint32_t, false> inOrder_;
    std::shared_ptr<std::vector<Slot>> slots_;
    std::size_t filledSlots_ = 0;
};

}  // namespace tidemark::server
