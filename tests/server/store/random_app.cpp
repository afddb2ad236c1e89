#include "random_app.hpp"

#include <algorithm>

namespace tidemark::server::test {

using protocol::PoolKind;

constexpr std::uint32_t kWeight = 7;

RandomApp::RandomApp(unsigned seed) : random_(seed), threads_{1, writer.thread("worker")} {
    writer.pool({2, "device 0", PoolKind::Device, 0});
    writer.pool({3, "device 1", PoolKind::Device, 1});
    writer.pool({4, "cache", PoolKind::Device, 0, 2});
    writer.pool({5, "arena", PoolKind::Device, 0, 4});
    const auto add = [this](PoolId pool, std::size_t container, protocol::Counting counting = {}) {
        const std::array owners{"", "model", "model/layer", "model/head", "cache/Layer"};
        const std::array zones{"", "forward", "backward"};
        return writer.add({.label = "site " + std::to_string(writer.model.sites.size()),
                           .pool = pool,
                           .stack = writer.stack({below(4), below(4)}),
                           .container = container,
                           .counting = counting,
                           .owner = owners[below(owners.size())],
                           .zone = zones[below(zones.size())]});
    };
    for (const PoolId pool : {1, 1, 1, 1, 3, 3}) add(pool, 0);
    for (int segments = 0; segments < 2; ++segments) {
        const std::size_t segment = add(2, 0);
        add(4, segment);
        add(5, add(4, segment));
    }
    add(1, 0, {.weight = kWeight});
    allocatingSites_ = add(1, 0, {.earlier = true});
    add(1, 0, {.continues = true});
    add(1, 0, {.weight = kWeight, .continues = true});
}

RandomApp::Room RandomApp::roomIn(std::size_t container) const {
    const Model& model = writer.model;
    for (const Live& outer : live_) {
        const ModelBlock& parent = model.blocks[outer.block];
        if (parent.site != container || parent.size == lent_[outer.block]) continue;
        std::map<std::uint64_t, std::uint64_t> taken{{parent.address + parent.size, 0}};
        for (const Live& inner : live_)
            if (const ModelBlock& child = model.blocks[inner.block];
                inner.parent == outer.block && model.sites[child.site].container != 0)
                taken[child.address] = child.size;
        std::uint64_t reached = parent.address;
        for (const auto& [address, size] : taken) {
            if (address > reached) return {outer.block, reached, address - reached};
            reached = address + size;
        }
    }
    return {};
}

void RandomApp::allocate() {
    const Model& model = writer.model;
    const std::size_t site = 1 + below(allocatingSites_);
    std::uint64_t size = below(8) == 0 ? below(100'000) : below(5) * 64;
    Room room{.address = 0x1000 + model.blocks.size() * 0x20000};
    if (const std::size_t container = model.sites[site].container; container != 0) {
        room = roomIn(container);
        if (room.size == 0) return;
        size = std::clamp<std::uint64_t>(size, 1, room.size);
        lent_[room.parent] += size;
    } else if (!freedAddresses_.empty() && below(3) != 0) {
        room.address = freedAddresses_.back();
        freedAddresses_.pop_back();
    }
    const bool unused = std::ranges::none_of(
        live_, [&](const Live& live) { return model.blocks[live.block].site == site; });
    if (unused && below(3) == 0) writer.forget(site);

    size *= model.sites[site].counting.weight;
    live_.push_back({writer.allocate(site, size, room.address, threads_[below(2)]), room.parent});
    lent_.push_back(0);
}

void RandomApp::continueFreed(const ModelBlock& freed) {
    if (below(4) == 0) writer.flush();
    const std::uint32_t weight = writer.model.sites[freed.site].counting.weight;
    const std::uint64_t size = freed.size / weight / (1 + below(2)) * weight;
    const std::size_t site = allocatingSites_ + (weight == 1 ? 1 : 2);
    live_.push_back({writer.allocate(site, size, freed.address, freed.thread)});
    lent_.push_back(0);
}

void RandomApp::release() {
    const std::size_t recent = std::min<std::size_t>(live_.size(), 5);
    const auto live = live_.end() - 1 - below(below(2) == 0 ? recent : live_.size());
    if (lent_[live->block] != 0) return;
    const ModelBlock block = writer.model.blocks[live->block];
    const ModelSite& site = writer.model.sites[block.site];
    if (site.container != 0) lent_[live->parent] -= block.size;
    writer.release(live->block, threads_[below(2)]);
    live_.erase(live);
    if (site.pool == 1 && below(5) == 0)
        continueFreed(block);
    else if (site.container == 0)
        freedAddresses_.push_back(block.address);
}

void RandomApp::run(std::size_t events, std::size_t chunkEvents) {
    const std::size_t last = writer.model.events.size() + events;
    for (std::uint64_t growth = 50; writer.model.events.size() < last;) {
        if (below(200) == 0) growth = 40 + below(35);
        writer.now += protocol::kBlockTimeStep * (below(100) == 0 ? below(1000) : below(3));
        if (live_.empty() || below(100) < growth)
            allocate();
        else
            release();
        if (afterEachEvent) afterEachEvent();
        if (below(chunkEvents) == 0) writer.flush();
    }
    writer.now += protocol::kBlockTimeStep;
    writer.flush();
}

void RandomApp::runWhole(std::size_t events) {
    for (int part = 0; part < 4; ++part) {
        if (part > 0) writer.checkpoint();
        run(events / 4, part == 1 ? 2000 : 60);
    }
    writer.end();
}

Viewport RandomApp::anyView() {
    const Time begin = static_cast<Time>(below(writer.now)) - writer.now / 10;
    const Time length = 1 + (static_cast<Time>(below(writer.now)) >> below(12));
    return {{begin, begin + length}, static_cast<int>(1 + below(300))};
}

Chunks withTwoGaps(const Chunks& chunks) {
    const auto starts = placesOf(chunks, ChunkKind::CheckpointStart);
    return without(without(chunks, (starts[1] + starts[2]) / 2, starts[2]), 1, starts[0]);
}

std::vector<Scope> randomAppScopes() {
    std::vector<Scope> scopes{{}};
    for (const int place : {protocol::kHost, 0, 1}) scopes.push_back({Scope::Kind::Place, place});
    for (const int pool : {1, 2, 3, 4, 5}) scopes.push_back({Scope::Kind::Pool, pool});
    return scopes;
}

}  // namespace tidemark::server::test
