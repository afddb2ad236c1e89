// Remembers the rule for each code address, for all threads, with no lock.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "client/stacks/binary_stamps.hpp"
#include "client/stacks/peek.hpp"
#include "client/stacks/rule.hpp"

namespace tidemark::client {

struct StampedRule {
    Rule rule;
    std::uint64_t stamp;  // of the binary that it holds for
};

// An entry is a rule, and a seal made of that rule, its address and its binary's stamp. One that
// is half written (by racing threads, or at a fork) or whose binary is gone fails to match.
class RuleCache {
public:
    StampedRule find(std::uintptr_t address, BinaryStamps& stamps) {
        Bucket& bucket = bucketOf(address);
        for (const Entry& entry : bucket.entries) {
            const std::uint64_t word = entry.rule.load(std::memory_order_relaxed);
            const auto rule = std::bit_cast<Rule>(word);
            const std::uint64_t stamp = rule.unloadable ? stamps.at(address) : 0;
            if (entry.seal.load(std::memory_order_relaxed) == seal(word, address, stamp)) [[likely]]
                return {rule, stamp};
        }
        return add(bucket, address, stamps.at(address));
    }

    // Only finds a rule that is there, for code that can never be unloaded.
    std::optional<Rule> findLasting(std::uintptr_t address) {
        for (const Entry& entry : bucketOf(address).entries) {
            const std::uint64_t word = entry.rule.load(std::memory_order_relaxed);
            if (entry.seal.load(std::memory_order_relaxed) == seal(word, address, 0))
                return std::bit_cast<Rule>(word);
        }
        return std::nullopt;
    }

private:
    static constexpr unsigned kBucketBits = 13;

    struct Entry {
        std::atomic<std::uint64_t> rule;
        std::atomic<std::uint64_t> seal;
    };
    struct alignas(64) Bucket {
        std::array<Entry, 4> entries;
    };

    Bucket& bucketOf(std::uintptr_t address) {
        return buckets_[address * kGoldenRatio >> (64 - kBucketBits)];
    }

    // The fold brings a rule's high bits down to where the multiplication spreads them.
    static std::uint64_t seal(std::uint64_t rule, std::uintptr_t address, std::uint64_t stamp) {
        return (rule ^ rule >> 32) * kGoldenRatio + address + stamp;
    }

    [[gnu::noinline]] StampedRule add(Bucket& bucket, std::uintptr_t address, std::uint64_t stamp) {
        Rule rule = deriveRule(address);
        rule.unloadable = stamp != 0;
        const auto word = std::bit_cast<std::uint64_t>(rule);
        Entry& entry = vacate(bucket);
        entry.rule.store(word, std::memory_order_relaxed);
        entry.seal.store(seal(word, address, stamp), std::memory_order_relaxed);
        return {rule, stamp};
    }

    Entry& vacate(Bucket& bucket) {
        for (Entry& entry : bucket.entries)
            if (entry.seal.load(std::memory_order_relaxed) == 0) return entry;
        const std::uint64_t draw = scramble(evictions_.fetch_add(1, std::memory_order_relaxed));
        return bucket.entries[draw % bucket.entries.size()];
    }

    std::array<Bucket, 1 << kBucketBits> buckets_;
    std::atomic<std::uint64_t> evictions_;
};

[[gnu::visibility("hidden")]] extern constinit RuleCache ruleCache;

}  // namespace tidemark::client
