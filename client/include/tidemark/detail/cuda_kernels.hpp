// What TIDEMARK_CUDA_KERNEL is made of: it times a scope with two events.
#ifndef TIDEMARK_DETAIL_CUDA_KERNELS_HPP
#define TIDEMARK_DETAIL_CUDA_KERNELS_HPP

#include <cuda_runtime.h>
#include <tidemark/backend.h>
#include <unistd.h>
#include <tidemark/detail/cupti_hook.hpp>
#include <tidemark/tidemark.hpp>

#include <atomic>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tidemark::detail {

// Our calls must neither change the app's last error nor spoil another thread's stream capture.
class QuietCudaCalls {
public:
    QuietCudaCalls() {
        if (allowed_) cudaThreadExchangeStreamCaptureMode(&mode_);
    }
    QuietCudaCalls(const QuietCudaCalls&) = delete;
    QuietCudaCalls& operator=(const QuietCudaCalls&) = delete;
    ~QuietCudaCalls() {
        if (!allowed_) return;
        cudaThreadExchangeStreamCaptureMode(&mode_);
        cudaGetLastError();
    }
    bool allowed() const { return allowed_; }

private:
    bool allowed_ = cudaPeekAtLastError() == cudaSuccess;
    cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

using CudaEvent = std::shared_ptr<CUevent_st>;

inline CudaEvent recordEvent(cudaStream_t stream) {
    cudaEvent_t made = nullptr;
    if (cudaEventCreate(&made) != cudaSuccess) return nullptr;
    CudaEvent event(made, cudaEventDestroy);
    return cudaEventRecord(made, stream) == cudaSuccess ? event : nullptr;
}

// The timed kernels of one context. It is used only while that is current, since the events of a
// context that was reset must not be touched.
class KernelTimer {
public:
    struct Timed {
        std::string name;
        tidemark_work work{};
        CudaEvent anchor;  // happened at work.start, on the host's clock
        CudaEvent start;
        CudaEvent end;
    };

    static bool begin(Timed& timed, cudaStream_t stream) {
        return withCurrent([&](KernelTimer& timer) {
                   timer.collect();
                   timer.renewAnchor();
                   timed.anchor = timer.anchor_;
                   timed.work.start = timer.anchorTime_;
                   timed.start = recordEvent(stream);
               }) &&
               timed.anchor && timed.start;
    }

    static bool end(Timed& timed, cudaStream_t stream) {
        timed.end = recordEvent(stream);
        return timed.end &&
               withCurrent([&](KernelTimer& timer) { timer.pending_.push_back(std::move(timed)); });
    }

    static void flush() {
        if (!inUse_) return;
        withCurrent([](KernelTimer& timer) {
            if (const QuietCudaCalls quiet; quiet.allowed()) timer.collect();
        });
    }

private:
    struct All {
        // cuCtxGetId: unlike its handle, a context's id changes when the device is reset.
        using GetId = int(void*, unsigned long long*);
        GetId* getId = loadedFunction<GetId>("libcuda.so.1", "cuCtxGetId");
        pid_t process = getpid();
        std::mutex mutex;
        std::map<unsigned long long, KernelTimer> timers;
    };

    static All& all() {
        // The handler is added after the runtime's own, so that it runs before it.
        static All* const made = (inUse_ = true, std::atexit(finish), new All);
        return *made;
    }

    template <class Action>
    static bool withCurrent(Action action) {
        unsigned long long id = 0;
        if (all().getId == nullptr || all().getId(nullptr, &id) != 0) return false;
        const std::lock_guard<std::mutex> lock(all().mutex);
        action(all().timers[id]);
        return true;
    }

    static void finish() {
        if (all().process != getpid()) return;
        flush();
        const std::lock_guard<std::mutex> lock(all().mutex);
        for (const auto& entry : all().timers)
            if (!entry.second.pending_.empty()) tidemark_gpu_dropped(entry.second.pending_.size());
    }

    // Ties the GPU's clock to the host's, with an event on an idle stream of our own. Elapsed times
    // are floats, so it is renewed each second.
    void renewAnchor() {
        constexpr std::int64_t kRenewalNs = 1'000'000'000;
        constexpr std::int64_t kPatienceNs = 500'000;
        if (anchor_ && tidemark_now() < nextRenewal_) return;
        if (idle_ == nullptr &&
            cudaStreamCreateWithFlags(&idle_, cudaStreamNonBlocking) != cudaSuccess)
            return;
        const CudaEvent event = recordEvent(idle_);
        const std::int64_t recorded = tidemark_now();
        bool reached = false;
        while (event && !reached && tidemark_now() < recorded + kPatienceNs)
            reached = cudaEventQuery(event.get()) == cudaSuccess;
        nextRenewal_ = recorded + (reached ? kRenewalNs : kRenewalNs / 10);
        if (!reached && anchor_) return;
        anchor_ = event;
        anchorTime_ = recorded;
    }

    void collect() {
        for (; !pending_.empty(); pending_.pop_front()) {
            Timed& timed = pending_.front();
            float wait = 0;
            float duration = 0;
            cudaError_t result =
                cudaEventElapsedTime(&duration, timed.start.get(), timed.end.get());
            if (result == cudaSuccess)
                result = cudaEventElapsedTime(&wait, timed.anchor.get(), timed.start.get());
            if (result == cudaErrorNotReady) return;
            timed.work.name = tidemark_text_of(timed.name);
            timed.work.start += static_cast<std::int64_t>(wait * 1e6);
            timed.work.end = timed.work.start + static_cast<std::int64_t>(duration * 1e6);
            result == cudaSuccess ? tidemark_gpu_work(&timed.work) : tidemark_gpu_dropped(1);
        }
    }

    static inline std::atomic<bool> inUse_{false};
    std::list<Timed> pending_;
    cudaStream_t idle_ = nullptr;
    CudaEvent anchor_;
    std::int64_t anchorTime_ = 0;
    std::int64_t nextRenewal_ = 0;
};

class KernelScope {
public:
    KernelScope(tidemark_text name, cudaStream_t stream) : zone_(name), stream_(stream) {
        const QuietCudaCalls quiet;
        auto capture = cudaStreamCaptureStatusNone;
        if (quiet.allowed() && cudaStreamIsCapturing(stream, &capture) != cudaSuccess) return;
        // What a capture takes does not run now.
        wanted_ = capture == cudaStreamCaptureStatusNone && !CuptiHook::recordsWork();
        if (!wanted_ || !quiet.allowed()) return;
        unsigned long long id = 0;
        cudaStreamGetId(stream, &id);
        cudaGetDevice(&timed_.work.device);
        timed_.name.assign(name.data, name.size);
        timed_.work.stream = id;
        timed_.work.correlation = static_cast<std::uint64_t>(tidemark_now());
        tidemark_launch(timed_.work.correlation);
        begun_ = KernelTimer::begin(timed_, stream);
    }
    KernelScope(const KernelScope&) = delete;
    KernelScope& operator=(const KernelScope&) = delete;

    ~KernelScope() {
        if (!wanted_) return;
        const QuietCudaCalls quiet;
        if (!begun_ || !quiet.allowed() || !KernelTimer::end(timed_, stream_))
            tidemark_gpu_dropped(1);
    }

private:
    Scope<tidemark_zone_begin, tidemark_zone_end> zone_;
    cudaStream_t stream_;
    bool wanted_ = false;
    bool begun_ = false;
    KernelTimer::Timed timed_;
};

}  // namespace tidemark::detail

#endif
