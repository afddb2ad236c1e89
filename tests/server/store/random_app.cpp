#include "random_app.hpp"

#include <algorithm>

namespace tidemark::server::test {

using protocol::PoolKind;

RandomApp::RandomApp(unsigned seed) : random_(seed), threads_{1, writer.thread("worker")} {
    writer.pool({2, "device 0", PoolKind::Device, 0});
    writer.pool({3, "device 1", PoolKind::Device, 1});
    writer.pool({4, "cache", PoolKind::Device, 0, 2});
    writer.pool({5, "arena", PoolKind::Device, 0, 4});
    const auto add = [this](PoolId pool, std::size_t container) {
        const std::string label = "site " + std::to_string(writer.model.sites.size());
        return writer.site(label, pool, writer.stack({below(4), below(4)}), container);
    };
    for (const PoolId pool : {1, 1, 1, 1, 3, 3}) add(pool, 0);
    for (int segments = 0; segments < 2; ++segments) {
        const std::size_t segment = add(2, 0);
        add(4, segment);
        add(5, add(4, segment));
    }
}

void RandomApp::allocate() {
    const Model& model = writer.model;
    const std::size_t site = 1 + below(model.sites.size() - 1);
    std::uint64_t size = below(8) == 0 ? below(100'000) : below(5) * 64;
    std::size_t parent = 0;
    if (const std::size_t container = model.sites[site].container; container != 0) {
        const auto found = std::ranges::find_if(live_, [&](const Live& live) {
            const ModelBlock& block = model.blocks[live.block];
            return block.site == container && block.size > lent_[live.block];
        });
        if (found == live_.end()) return;
        parent = found->block;
        size = std::clamp<std::uint64_t>(size, 1, model.blocks[parent].size - lent_[parent]);
        lent_[parent] += size;
    }
    const bool unused = std::ranges::none_of(
        live_, [&](const Live& live) { return model.blocks[live.block].site == site; });
    if (unused && below(3) == 0) writer.forget(site);

    std::uint64_t address = 0x1000 + model.blocks.size() * 0x20000;
    if (!freedAddresses_.empty() && below(3) != 0) {
        address = freedAddresses_.back();
        freedAddresses_.pop_back();
    }
    live_.push_back({writer.allocate(site, size, address, threads_[below(2)]), parent});
    lent_.push_back(0);
}

void RandomApp::release() {
    const std::size_t recent = std::min<std::size_t>(live_.size(), 5);
    const auto live = live_.end() - 1 - below(below(2) == 0 ? recent : live_.size());
    if (lent_[live->block] != 0) return;
    const ModelBlock& block = writer.model.blocks[live->block];
    if (writer.model.sites[block.site].container != 0) lent_[live->parent] -= block.size;
    freedAddresses_.push_back(block.address);
    writer.release(live->block, threads_[below(2)]);
    live_.erase(live);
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

std::vector<Scope> randomAppScopes() {
    std::vector<Scope> scopes{{}};
    for (const int place : {protocol::kHost, 0, 1}) scopes.push_back({Scope::Kind::Place, place});
    for (const int pool : {1, 2, 3, 4, 5}) scopes.push_back({Scope::Kind::Pool, pool});
    return scopes;
}

}  // namespace tidemark::server::test
