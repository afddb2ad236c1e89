// Reports device memory, kernels and copies, as a back end for any GPU API would. The device here
// is simulated, so it runs anywhere.
#include <tidemark/tidemark.hpp>

#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kDevice = 0;
constexpr int kComputeStream = 1;
constexpr int kCopyStream = 2;
constexpr int kLayers = 6;
constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kSegment = 0x7000'0000'0000;
constexpr std::uint64_t kSegmentBytes = 768 * kMiB;

// Hands out the top of one segment, like a caching allocator. Its parent pool is inferred.
class Tensors {
public:
    void push(std::uint64_t bytes, const std::string& label) {
        TIDEMARK_ALLOC_LABELED("tensors", top_, bytes, label);
        starts_.push_back(top_);
        top_ += bytes;
    }
    void pop() {
        top_ = starts_.back();
        starts_.pop_back();
        TIDEMARK_FREE_IN("tensors", top_);
    }

private:
    std::uint64_t top_ = kSegment;
    std::vector<std::uint64_t> starts_;
};

// Returns when the work began. A real back end would take both times from the device's events.
std::int64_t simulate(int microseconds) {
    const std::int64_t start = TIDEMARK_NOW();
    std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
    return start;
}

void launch(const char* kernel, int microseconds) {
    const std::int64_t start = simulate(microseconds);
    TIDEMARK_KERNEL(kDevice, kComputeStream, kernel, start, TIDEMARK_NOW());
}

void forward(Tensors& tensors) {
    TIDEMARK_ZONE("forward");
    TIDEMARK_OWNER("activations");
    for (int layer = 0; layer < kLayers; ++layer) {
        tensors.push((96 - 8 * layer) * kMiB, "layer " + std::to_string(layer) + " output");
        launch("matmul", 4000);
        launch("gelu", 1000);
    }
}

void backward(Tensors& tensors) {
    TIDEMARK_ZONE("backward");
    for (int layer = 0; layer < kLayers; ++layer) {
        launch("matmul_backward", 7000);
        tensors.pop();
    }
}

}  // namespace

int main(int argc, char** argv) {
    const int steps = argc > 1 ? std::atoi(argv[1]) : 40;
    TIDEMARK_POOL("device", TIDEMARK_POOL_DEVICE, kDevice, nullptr);
    TIDEMARK_POOL("staging", TIDEMARK_POOL_PINNED, 0, nullptr);
    TIDEMARK_ALLOC_LABELED("device", kSegment, kSegmentBytes, "segment");
    Tensors tensors;
    tensors.push(192 * kMiB, "weights");
    for (int step = 0; step < steps; ++step) {
        TIDEMARK_ALLOC_LABELED("staging", 0, 24 * kMiB, "batch");
        const std::int64_t start = simulate(5000);
        TIDEMARK_COPY(kDevice, kCopyStream, "host to device", start, TIDEMARK_NOW(), 24 * kMiB);
        TIDEMARK_FREE_IN("staging", 0);
        forward(tensors);
        backward(tensors);
        TIDEMARK_COUNTER("loss", 4.0 / (step + 2));
        TIDEMARK_STEP();
    }
}
