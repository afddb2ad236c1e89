#include "client/recorder/pool_declarations.hpp"

#include "client/recorder/connection.hpp"

namespace tidemark::client {
namespace {

class KeptName {
public:
    static constexpr std::size_t kMaxBytes = 128;

    void keep(std::string_view name) {
        size_ = name.size();
        std::ranges::copy(name, bytes_.begin());
    }
    std::string_view view() const { return {bytes_.data(), size_}; }

private:
    std::size_t size_ = 0;
    std::array<char, kMaxBytes> bytes_{};
};

struct KeptDeclaration {
    std::atomic<pid_t> process;  // that made it; 0 until the rest is filled in
    KeptName name;
    KeptName parent;
    std::uint64_t kind = 0;
    std::int32_t device = 0;
};

constinit std::array<KeptDeclaration, 256> keptDeclarations{};
constinit std::atomic<std::size_t> declarationsBegun = 0;

void keepDeclaration(const PoolDeclaration& pool) {
    if (std::max(pool.name.size(), pool.parent.size()) > KeptName::kMaxBytes) return;
    for (const KeptDeclaration& kept : keptDeclarations) {
        if (kept.process.load() == 0) break;
        if (kept.name.view() == pool.name) return;
    }
    const std::size_t index = declarationsBegun.fetch_add(1);
    if (index >= keptDeclarations.size()) return;
    KeptDeclaration& kept = keptDeclarations[index];
    kept.name.keep(pool.name);
    kept.parent.keep(pool.parent);
    kept.kind = pool.kind;
    kept.device = pool.device;
    kept.process.store(connectedProcess());
}

void writeDeclaration(ThreadRecorder& thread, const PoolDeclaration& pool, Slot stack) {
    thread.ring().write({.first = pool.kind,
                         .second = static_cast<std::uint64_t>(pool.device),
                         .pool = thread.poolSlot(pool.name),
                         .text = thread.textSlot(pool.parent),
                         .stack = stack,
                         .kind = RecordKind::DeclarePool});
}

}  // namespace

void declarePool(ThreadRecorder& thread, const PoolDeclaration& pool, Slot stack) {
    keepDeclaration(pool);
    writeDeclaration(thread, pool, stack);
}

void repeatPoolDeclarations(ThreadRecorder& thread) {
    for (const KeptDeclaration& kept : keptDeclarations) {
        const pid_t process = kept.process.load();
        if (process == 0) break;
        if (process != connectedProcess())
            writeDeclaration(thread, {kept.name.view(), kept.kind, kept.device, kept.parent.view()},
                             0);
    }
}

}  // namespace tidemark::client
