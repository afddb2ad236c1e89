// The native half of tidemark.torch.watch: zones, accesses and owners for PyTorch's operators.
//
// These are RecordFunction callbacks, as PyTorch's profiler has. They run on autograd's threads
// too, with no GIL. A dispatch mode in Python would be slower, and makes operators take other
// paths.
#include <tidemark/backend.h>
#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <utility>

#include "client/preload/hook.hpp"
#include "client/torch/call_record.hpp"

namespace tidemark::client::torch {

// Whose the blocks are that a module's operators make. Python keeps these for good.
struct Owners {
    const char* forward;
    const char* backward;
};

namespace {

constexpr std::string_view kNodePrefix = "autograd::engine::evaluate_function: ";
constexpr const char* kBackward = "backward";

struct ThreadState {
    const Owners* module;       // that Python is in
    const char* backwardOwner;  // of the node that autograd is in
    const char* openOwner;      // the one owner scope that is open on their behalf
    const char* awaitedNode;    // autograd is about to call it
    bool inOperator;
    bool inComputation;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState observed{};

constinit Layout layout{};
// By the sequence number of the operator that a node came from.
constinit std::array<std::atomic<const Owners*>, 65536> nodeOwners{};

// Operators that only make a block, or look at it in another shape. If they copy, they call
// another.
bool touchesData(std::string_view name) {
    // clang-format off
    static constexpr auto kUntouching = std::to_array<std::string_view>({
        "_reshape_alias", "_unsafe_view", "alias", "as_strided", "as_strided_", "chunk",
        "contiguous", "detach", "detach_", "empty", "empty_like", "empty_strided", "expand",
        "expand_as", "flatten", "lift_fresh", "narrow", "new_empty", "new_empty_strided", "permute",
        "reshape", "resize_", "resolve_conj", "resolve_neg", "result_type", "select", "slice",
        "split", "split_with_sizes", "squeeze", "t", "to", "transpose", "unbind", "unflatten",
        "unsqueeze", "view", "view_as"});
    // clang-format on
    static_assert(std::ranges::is_sorted(kUntouching));
    constexpr std::string_view kNamespace = "aten::";
    if (!name.starts_with(kNamespace)) return true;
    name.remove_prefix(kNamespace.size());
    return !std::ranges::binary_search(kUntouching, name);
}

void switchOwner(const char* owner) {
    if (owner == observed.openOwner) return;
    if (observed.openOwner != nullptr) tidemark_owner_end();
    if (owner != nullptr) tidemark_owner_begin(tidemark_text_of(owner));
    observed.openOwner = owner;
}

void openCurrentOwner() {
    switchOwner(observed.module != nullptr ? observed.module->forward : observed.backwardOwner);
}

// One call, from its start to its end. PyTorch holds it as an at::ObserverContext, which has only a
// virtual destructor. The addresses of its inputs follow it.
class Call {
public:
    static Call* make(std::size_t inputs) {
        void* const memory = insideAllocator(
            [&] { return next().malloc(sizeof(Call) + inputs * sizeof(std::uint64_t)); });
        return memory != nullptr ? ::new (memory) Call : nullptr;
    }
    // NOLINTNEXTLINE(misc-new-delete-overloads): make() is the other half
    static void operator delete(void* memory) {
        insideAllocator([&] { next().free(memory); });
    }
    virtual ~Call() = default;

    void beginNode(std::string_view name) {
        beginZone(name);
        observed = {.backwardOwner = kBackward,
                    .openOwner = observed.openOwner,
                    .awaitedNode = name.data()};
        openCurrentOwner();
    }

    // A region of compiled code or a custom function, which has operators inside it.
    void beginRegion(std::string_view name) {
        if (observed.inOperator) return;
        beginZone(name);
        openCurrentOwner();
    }

    void beginOperator(const CallRecord& call, std::string_view name, bool touches) {
        beginRegion(name);
        // A kernel uses the scratch blocks that it makes by their bare addresses.
        writesOutputs_ = touches || (observed.inComputation && name.starts_with("aten::empty"));
        observed.inOperator = true;
        observed.inComputation |= touches;
        if (touches)
            call.visitInputs([&](std::uint64_t block) { inputs()[inputCount_++] = block; });
    }

    // Inputs count as used until the outputs exist.
    void end(const CallRecord& call) {
        if (thread_ != &observed) return;
        if (inputCount_ != 0) tidemark_access_any(TIDEMARK_ACCESS_READ, inputs(), inputCount_, 0);
        if (writesOutputs_)
            call.visitOutputs([](std::uint64_t block) {
                tidemark_access_any(TIDEMARK_ACCESS_WRITE, &block, 1, 0);
            });
        switchOwner(before_.openOwner);
        if (hasZone_) tidemark_zone_end();
        observed = before_;
    }

private:
    std::uint64_t* inputs() { return reinterpret_cast<std::uint64_t*>(this + 1); }

    void beginZone(std::string_view name) {
        tidemark_zone_begin({name.data(), name.size()});
        hasZone_ = true;
    }

    const ThreadState* thread_ = &observed;
    ThreadState before_ = observed;
    std::size_t inputCount_ = 0;
    bool hasZone_ = false;
    bool writesOutputs_ = false;
};

// What it makes from here on, and the sums of its results, are its module's.
void enterNode(std::int64_t sequenceNumber) {
    observed.awaitedNode = nullptr;
    if (sequenceNumber < 0) return;
    if (const Owners* const owners = nodeOwners[sequenceNumber % nodeOwners.size()])
        observed.backwardOwner = owners->backward;
    openCurrentOwner();
}

Call* beginCall(const CallRecord& record) {
    std::string_view name = record.name();
    const std::int64_t sequenceNumber = record.sequenceNumber();
    if (observed.awaitedNode != nullptr && name == observed.awaitedNode) {
        enterNode(sequenceNumber);
        return nullptr;
    }
    if (sequenceNumber >= 0)
        nodeOwners[sequenceNumber % nodeOwners.size()].store(observed.module,
                                                             std::memory_order_relaxed);

    const bool isNode = name.starts_with(kNodePrefix);
    const bool isOperator = !isNode && name.find("::") != std::string_view::npos;
    const bool touches = isOperator && touchesData(name);
    std::size_t inputs = 0;
    if (touches) record.visitInputs([&](std::uint64_t /*block*/) { ++inputs; });
    Call* const call = Call::make(inputs);
    if (call == nullptr) return nullptr;
    if (isNode) {
        name.remove_prefix(kNodePrefix.size());
        call->beginNode(name);
    } else if (isOperator) {
        call->beginOperator(record, name, touches);
    } else {
        call->beginRegion(name);
    }
    return call;
}

std::unique_ptr<Call> onStart(const void* record) {
    return std::unique_ptr<Call>(beginCall({record, layout}));
}

void onEnd(const void* record, Call* call) {
    if (call != nullptr) call->end({record, layout});
}

}  // namespace

// Gives the two callbacks, for Python to register.
extern "C" TIDEMARK_HOOK void tidemark_torch_callbacks(const Layout* measured, void** callbacks) {
    layout = *measured;
    callbacks[0] = reinterpret_cast<void*>(onStart);
    callbacks[1] = reinterpret_cast<void*>(onEnd);
}

// Sets the module that this thread is in, or none, and returns the one before.
extern "C" TIDEMARK_HOOK const Owners* tidemark_torch_enter(const Owners* module) {
    return std::exchange(observed.module, module);
}

}  // namespace tidemark::client::torch
