#include "server/index/catalog_indexer.hpp"

#include "server/model/checks.hpp"

namespace tidemark::server {

CatalogIndexer::CatalogIndexer(Catalog& catalog)
    : catalog_(catalog),
      stacks_(catalog),
      texts_(catalog.texts),
      contexts_(catalog.sites.contexts),
      sites_(catalog.sites.keys) {
    catalog_.threads.push({});
}

void CatalogIndexer::add(const protocol::Definitions& definitions, std::size_t stackDepth) {
    for (const auto& text : definitions.texts) texts_.expect(text.text);
    for (const auto& text : definitions.texts) define(text);
    for (const auto& module : definitions.modules) stacks_.define(module);
    for (const auto& source : definitions.sources) stacks_.define(source);
    for (const auto& note : definitions.stackNotes) stacks_.add(note);
    for (const auto& frame : definitions.frames) stacks_.define(frame);
    for (const auto& stack : definitions.stacks) stacks_.define(stack);
    for (const auto& stack : definitions.wholeStacks) stacks_.define(stack, stackDepth);
    for (const auto& pool : definitions.pools) define(pool);
    for (const auto& thread : definitions.threads) define(thread);
    for (const auto& site : definitions.sites) define(site);
}

void CatalogIndexer::endDefinitions() {
    texts_.close();
    sites_.close();
    stacks_.endDefinitions();
}

void CatalogIndexer::define(const protocol::TextDef& text) {
    if (!catalog_.textIds.contains(text.id))
        catalog_.textIds.add(text.id, texts_.indexOf(text.text));
}

void CatalogIndexer::define(protocol::PoolDef pool) {
    require(pool.id != 0, "a pool has no id");
    catalog_.pools.growTo(pool.id + 1);
    protocol::PoolDef& known = catalog_.pools.edit(pool.id);
    if (poolsWithSites_[pool.id]) pool.device = known.device;
    known = std::move(pool);
}

void CatalogIndexer::define(const protocol::ThreadDef& thread) {
    require(thread.id != 0, "a thread has no id");
    if (catalog_.threadIds.contains(thread.id))
        catalog_.threads.edit(catalog_.threadIds.at(thread.id)) = thread;
    else
        catalog_.threadIds.add(thread.id, catalog_.threads.push(thread));
}

void CatalogIndexer::define(const protocol::SiteDef& site) {
    if (catalog_.siteIds.contains(site.id)) return;
    require(catalog_.hasPool(site.pool), "a site has an undefined pool");
    require(site.counting.weight != 0, "a site's blocks stand for none");
    const SiteIndex container = catalog_.siteIds.at(site.container);
    const std::uint32_t context = contexts_.indexOf({
        .pool = site.pool,
        .owner = catalog_.textIds.at(site.owner),
        .zone = catalog_.textIds.at(site.zone),
        .container = container,
        .place =
            container != 0 ? catalog_.sites[container].place : catalog_.pools[site.pool].device,
        .kind = catalog_.textIds.at(site.kind),
        .stream = site.stream,
        .weight = site.counting.weight,
        .continues = static_cast<std::uint16_t>(site.counting.continues),
        .earlier = static_cast<std::uint16_t>(site.counting.earlier),
    });
    catalog_.siteIds.add(site.id, sites_.indexOf({catalog_.stackIds.at(site.stack),
                                                  catalog_.textIds.at(site.label), context}));
    poolsWithSites_.set(site.pool);
}

}  // namespace tidemark::server
