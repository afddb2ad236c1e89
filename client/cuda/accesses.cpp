#include "client/cuda/accesses.hpp"

#include <algorithm>
#include <cstring>

#include "client/cuda/driver.hpp"
#include "client/injected/recorder.hpp"

namespace tidemark::client::cuda {

void Accesses::add(std::vector<std::uint64_t>& words, CUmemorytype type, const void* onHost,
                   CUdeviceptr onDevice) {
    if (type == CU_MEMORYTYPE_HOST)
        words.push_back(reinterpret_cast<std::uint64_t>(onHost));
    else if (type != CU_MEMORYTYPE_ARRAY)
        words.push_back(onDevice);
}

void Accesses::add(const Accesses& more) {
    reads.insert(reads.end(), more.reads.begin(), more.reads.end());
    writes.insert(writes.end(), more.writes.begin(), more.writes.end());
    possible.insert(possible.end(), more.possible.begin(), more.possible.end());
}

void Accesses::removeRepeats() {
    for (std::vector<std::uint64_t>* const words : {&reads, &writes, &possible}) {
        std::ranges::sort(*words);
        words->erase(std::unique(words->begin(), words->end()), words->end());
    }
}

void Accesses::record(std::uint64_t correlation) const {
    const auto recordAs = [&](tidemark_access_kind kind, const std::vector<std::uint64_t>& words) {
        if (!words.empty())
            recorder().tidemark_access_any(kind, words.data(), words.size(), correlation);
    };
    recordAs(TIDEMARK_ACCESS_READ, reads);
    recordAs(TIDEMARK_ACCESS_WRITE, writes);
    recordAs(TIDEMARK_ACCESS_POSSIBLE, possible);
}

void KernelArguments::scan(CUfunction function, CUcontext context, void** arguments, void** extra,
                           Accesses& found) {
    if (extra != nullptr) scanPacked(extra, found);
    if (arguments == nullptr) return;
    if (driver().cuFuncGetParamInfo == nullptr || driver().cuKernelGetParamInfo == nullptr) {
        static std::atomic_flag said;
        if (!said.test_and_set())
            notice("the blocks that kernels may use are not recorded: the driver is before 12.4");
        return;
    }
    const std::shared_ptr<const Layout> layout = layoutOf(function, context);
    if (layout == nullptr) {
        static std::atomic_flag said;
        if (!said.test_and_set())
            notice(
                "the blocks that some kernels may use are not recorded for their first launches: "
                "the driver did not describe their parameters in time");
        return;
    }
    for (std::size_t index = 0; index < layout->size(); ++index)
        scanValue(arguments[index], (*layout)[index], found);
}

void KernelArguments::forgetFunctions() {
    const std::scoped_lock lock(mutex_);
    ++unloads_;
    layouts_.clear();
}

// This waits, once for each function: the arguments are gone after the launch, and without their
// number and sizes they cannot be copied either.
std::shared_ptr<const KernelArguments::Layout> KernelArguments::layoutOf(CUfunction function,
                                                                         CUcontext context) {
    constexpr int kMostQuestions = 2;  // another thread may unload a module meanwhile
    for (int questions = 0;; ++questions) {
        {
            const std::scoped_lock lock(mutex_);
            if (const auto known = layouts_.find(function); known != layouts_.end())
                return known->second;
        }
        const auto learn = [this, function, context, unloads = unloads_.load()] {
            learnLayout(function, context, unloads);
        };
        if (questions == kMostQuestions || !worker_.await(learn)) return nullptr;
    }
}

void KernelArguments::learnLayout(CUfunction function, CUcontext context, std::uint64_t unloads) {
    if (unloads != unloads_) return;
    auto layout = std::make_shared<const Layout>(
        parametersOf(function, contexts_.has(context) ? context : nullptr));
    const std::scoped_lock lock(mutex_);
    if (unloads == unloads_) layouts_[function] = std::move(layout);
}

void KernelArguments::scanValue(const void* value, Parameter place, Accesses& found) const {
    if (value == nullptr) return;
    std::uint64_t word = 0;
    for (std::size_t at = -place.offset % sizeof word; at + sizeof word <= place.size;
         at += sizeof word) {
        std::memcpy(&word, static_cast<const char*>(value) + at, sizeof word);
        if (blocks_.mayHold(word)) found.possible.push_back(word);
    }
}

void KernelArguments::scanPacked(void** extra, Accesses& found) const {
    const void* buffer = nullptr;
    const std::size_t* size = nullptr;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = static_cast<const std::size_t*>(extra[1]);
        else
            break;  // NVIDIA's libraries have options of their own, of unknown length
    }
    if (size != nullptr) scanValue(buffer, {0, *size}, found);
}

}  // namespace tidemark::client::cuda
