// Gathers the holders of one scan while blocks are given to them, and then keeps those that matter.
#pragma once

#include <deque>

#include "client/stream/swept_interner.hpp"
#include "protocol/heap_scan.hpp"
#include "server/host/scan/heap_graph.hpp"

namespace tidemark::server {

class HolderDrafts {
public:
    using Draft = std::uint32_t;  // 0 is none

    explicit HolderDrafts(const client::LiveSites& sites) : sites_(sites) {}

    // Each of these returns the same draft for the same arguments.
    Draft variable(Draft parent, const std::string& name, const std::string& where);
    // For a block of `site` that a block or a variable of `parent` holds. A list or a tree of any
    // depth stays one holder.
    template <class ClassName>
    Draft blocks(Draft parent, client::Index site, const ClassName& className) {
        if (site == 0 || entries_[parent].site == site) return parent;
        Draft& draft = blocks_.at(parent, site);
        return draft != 0 ? draft : draft = findBlocks(parent, site, className());
    }
    Draft lost(protocol::Reach reach, bool inCycle, client::Index leaderSite);

    // The draft itself, or the nearest above it, that is a variable; else the topmost.
    Draft nearestNamed(Draft draft) const;

    void add(Draft draft, client::Index site, std::uint64_t count, std::uint64_t bytes);

    // Fills in the holders and the shares of `scan`, and returns the number that each draft has
    // got. It is the last call.
    std::vector<protocol::HolderNumber> finish(protocol::HeapScan& scan);

private:
    struct Entry {
        protocol::Holder holder;  // its parent is a draft
        client::Index site = 0;
        unsigned nameless = 0;  // how many in a row, up to this one, have no variable's name
        bool hasChildren = false;
    };
    struct Amount {
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
    };

    template <class Value>
    class ByDraftAndSite {
    public:
        Value& at(Draft draft, client::Index site) {
            // Most blocks in a row are of one kind.
            if (last_ == nullptr || lastKey_ != Key{draft, site}) {
                lastKey_ = {draft, site};
                const auto [index, isNew] = keys_.intern(lastKey_);
                last_ = isNew ? &values_.emplace_back() : &values_[index - 1];
            }
            return *last_;
        }

        std::size_t size() const { return values_.size(); }

        template <class Visit>
        void forEach(Visit visit) const {
            keys_.forEach([&](client::Index index) {
                visit(keys_.key(index).draft, keys_.key(index).site, values_[index - 1]);
            });
        }

    private:
        struct Key {
            Draft draft;
            client::Index site;

            bool operator==(const Key&) const = default;
        };

        client::SweptInterner<Key> keys_;
        std::deque<Value> values_;
        Key lastKey_{};
        Value* last_ = nullptr;
    };

    Draft make(Entry entry);
    Draft findBlocks(Draft parent, client::Index site, const std::string& className);
    void sumUp();
    std::vector<bool> chooseKept() const;
    std::vector<protocol::HeldShare> joinShares(const std::vector<protocol::HolderNumber>& numbers);

    const client::LiveSites& sites_;
    std::deque<Entry> entries_ = std::deque<Entry>(1);
    std::map<std::tuple<Draft, std::string, std::string>, Draft> variables_;
    std::map<std::tuple<protocol::Reach, bool, client::Index>, Draft> lost_;
    ByDraftAndSite<Draft> blocks_;
    ByDraftAndSite<Amount> shares_;
};

}  // namespace tidemark::server
