// Variables of the kinds that C++ programs have.
#include <atomic>
#include <string>
#include <unordered_map>
#include <vector>

#include "sample_hidden.hpp"

struct Database {
    static Database* last;
    int flags : 3;
    void* pages;
};

struct Named {
    char* name;
};

struct Empty {};

struct Server : Empty, Named {
    std::unordered_map<int, int> cache;
    std::string motto;
    Database* db;
    std::unique_ptr<Database> owned;
    std::shared_ptr<Database> shared;
    std::atomic<Database*> current;
    std::unique_ptr<Database[]> many;
    Server* next;
    Database* buckets[4];
};

struct Limits {
    long most;
    const char* const* volatile names;
};

using Settings = Limits;

struct Config {
    int version;
    Settings limits;
};

Database* Database::last;
Server* server;
std::vector<Database>* table;
Config config;
// Each of the C files has a struct of this name.
struct twin* ambiguous;
thread_local Database* perThread;
thread_local Config threadConfig;

namespace shop {
Store* store;
Listener* listener;
Facade* facade;

template <class Item>
struct Registry {
    static Item* instances;
};
template <class Item>
Item* Registry<Item>::instances;
}  // namespace shop

namespace {

Database database;
std::shared_ptr<Database> sharedDatabase;

Database** load(int /*unused*/) {
    static Database* cache;
    cache = &database;
    return &cache;
}

const void* wordOf(const void* object, int index) {
    return static_cast<const void* const*>(object) + index;
}

void describeMembers(const Probe* probe) {
    static Server only;
    server = &only;
    only.db = only.current = only.buckets[2] = &database;
    only.owned = std::make_unique<Database>();
    only.shared = sharedDatabase;
    only.many = std::make_unique<Database[]>(2);
    probe->expect("server->name", &server, &only.name, nullptr);
    probe->expect("server->cache", &server, &only.cache, nullptr);
    probe->expect("server->cache", &server, wordOf(&only.cache, 2), nullptr);
    probe->expect("server->motto", &server, &only.motto, nullptr);
    probe->expect("server->db->pages", &server, &only.db, &database.pages);
    probe->expect("server->owned->pages", &server, &only.owned, &only.owned->pages);
    probe->expect("server->shared->pages", &server, &only.shared, &only.shared->pages);
    probe->expect("server->shared", &server, wordOf(&only.shared, 1), nullptr);
    probe->expect("server->current->pages", &server, &only.current, &database.pages);
    probe->expect("server->buckets", &server, &only.buckets[2], nullptr);
    probe->expect("", &server, &only.buckets[2], &database.pages);
    probe->expect("", &server, &only.many, &only.many[0].pages);
    probe->expect("", &server, &only.next, nullptr);
    probe->expect("", &server, &only + 1, nullptr);
}

struct Pair {
    void* first;
    void* second;
};

[[gnu::always_inline]] inline void inlinedStep(const Probe* probe) {
    void* scratch = probe->make("inlinedStep", "scratch");
    probe->stop();
    probe->use(scratch);
}

}  // namespace

struct Worker {
    static void serve(const Probe* probe, void* request);
};

// Optimised, it has a pointer in each callee-saved register, so it saves those of its caller.
[[gnu::noinline]] void Worker::serve(const Probe* probe, void* request) {
    void* reply = probe->make("Worker::serve", "reply");
    const Pair pair{probe->make("Worker::serve", "pair.first"),
                    probe->make("Worker::serve", "pair.second")};
    inlinedStep(probe);
    probe->use(reply);
    probe->use(pair.first);
    probe->use(pair.second);
    probe->use(request);
}

[[gnu::noinline]] static void dispatch(const Probe* probe) {
    void* kept = probe->make("dispatch", "kept");
    Worker::serve(probe, probe->make("Worker::serve", "request"));
    probe->use(kept);
}

void runWithLocals(const Probe* probe) {
    Server local;
    local.db = static_cast<Database*>(probe->make("runWithLocals", "local.db"));
    local.buckets[3] = static_cast<Database*>(probe->make("runWithLocals", "local.buckets"));
    probe->use(&local);
    {
        Config inner{};
        inner.limits.names =
            static_cast<char**>(probe->make("runWithLocals", "inner.limits.names"));
        probe->use(&inner);
        dispatch(probe);
    }
    // An optimiser puts this where `inner` was.
    Config later{};
    probe->use(&later);
}

void describeCppGlobals(const Probe* probe) {
    static std::vector<Database> rows(1);
    table = &rows;
    perThread = Database::last = shop::Registry<Database>::instances = &database;
    sharedDatabase = std::make_shared<Database>();
    probe->expect("table", &table, nullptr, nullptr);
    probe->expect("", &table, &rows, nullptr);
    probe->expect("config.limits.names", const_cast<const char* const**>(&config.limits.names),
                  nullptr, nullptr);
    probe->expect("Database::last->pages", &Database::last, &database.pages, nullptr);
    probe->expect("shop::Registry<Database>::instances->pages",
                  &shop::Registry<Database>::instances, &database.pages, nullptr);
    probe->expect("load::cache->pages", load(0), &database.pages, nullptr);
    probe->expect("sharedDatabase->pages", &sharedDatabase, &sharedDatabase->pages, nullptr);
    probe->expect("perThread->pages", &perThread, &database.pages, nullptr);
    probe->expect("threadConfig.limits.names", wordOf(&threadConfig, 2), nullptr, nullptr);
    ambiguous = reinterpret_cast<twin*>(&database);
    probe->expect("", &ambiguous, &database, nullptr);
    describeMembers(probe);
    shop::describeHiddenClasses(probe);
}
