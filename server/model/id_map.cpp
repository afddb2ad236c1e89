#include "server/model/id_map.hpp"

#include <string>
#include <utility>

#include "server/base/hash.hpp"

namespace tidemark::server {

IdMap::IdMap(const char* noun) : noun_(noun), slots_(std::make_shared<std::vector<Slot>>(16)) {}

// Ids mostly count up, so the first probe keeps neighbours together, and only later ones scatter.
IdMap::Slot& IdMap::slotOf(protocol::Id id) const {
    std::vector<Slot>& slots = *slots_;
    for (std::size_t probe = id;; probe += mixHash(0, id) | 1) {
        Slot& slot = slots[probe & (slots.size() - 1)];
        const protocol::Id found = slot.id.load();
        if (found == id || found == 0) return slot;
    }
}

std::uint32_t IdMap::at(protocol::Id id) const {
    if (id <= lastUnchanged_) return static_cast<std::uint32_t>(id);
    if (id <= lastInOrder()) return inOrder_[id - lastUnchanged_ - 1];
    const Slot& slot = slotOf(id);
    if (slot.id.load() != id)
        throw protocol::FormatError(std::string(noun_) + " " + std::to_string(id) +
                                    " is used but not defined");
    return slot.index;
}

void IdMap::place(protocol::Id id, std::uint32_t index) {
    Slot& slot = slotOf(id);
    slot.index = index;
    slot.id.store(id, std::memory_order_release);
}

void IdMap::add(protocol::Id id, std::uint32_t index) {
    while (filledSlots_ != 0 && contains(lastInOrder() + 1)) inOrder_.push(at(lastInOrder() + 1));
    if (id != lastInOrder() + 1)
        addOutOfOrder(id, index);
    else if (id == index && inOrder_.empty())
        lastUnchanged_ = id;
    else
        inOrder_.push(index);
}

void IdMap::transfer(Archive& archive) {
    std::vector<std::pair<protocol::Id, std::uint32_t>> others;
    for (const Slot& slot : *slots_)
        if (slot.id > lastInOrder()) others.emplace_back(slot.id, slot.index);
    archive(lastUnchanged_, inOrder_, others);
    if (archive.isLoading())
        for (const auto& [id, index] : others) addOutOfOrder(id, index);
}

void IdMap::addOutOfOrder(protocol::Id id, std::uint32_t index) {
    if (++filledSlots_ * 2 > slots_->size()) {
        const auto old =
            std::exchange(slots_, std::make_shared<std::vector<Slot>>(slots_->size() * 2));
        for (const Slot& slot : *old)
            if (slot.id != 0) place(slot.id, slot.index);
    }
    place(id, index);
}

}  // namespace tidemark::server
