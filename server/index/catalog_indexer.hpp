// Fills the catalog. What a writer forgets and defines again under a new id keeps its index.
#pragma once

#include <bitset>

#include "server/index/stack_indexer.hpp"

namespace tidemark::server {

class CatalogIndexer {
public:
    explicit CatalogIndexer(Catalog& catalog);

    // Throws FormatError at the first bad definition; those before it stand.
    void add(const protocol::Definitions& definitions, std::size_t stackDepth);
    // Frees what only add() needs.
    void endDefinitions();
    StackIndexer& stacks() { return stacks_; }

private:
    void define(const protocol::TextDef& text);
    void define(protocol::PoolDef pool);
    void define(const protocol::ThreadDef& thread);
    void define(const protocol::SiteDef& site);

    Catalog& catalog_;
    StackIndexer stacks_;
    TableInterner<std::string> texts_;
    TableInterner<Site> contexts_;
    TableInterner<SiteTable::Key> sites_;
    std::bitset<protocol::kMaxPools> poolsWithSites_;
};

}  // namespace tidemark::server
