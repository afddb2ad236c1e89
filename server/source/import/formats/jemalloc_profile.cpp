// A jemalloc heap profile is one instant. For each call stack it has the sampled blocks that are
// live, and with prof_accum all that were ever allocated. The process's mappings follow.
//
//   heap_v2/524288                  one sample in about this many bytes
//   @ 0x7fcb986a2630 0x56384c067157
//     t*: 8: 81844 [130: 42982899]  all threads: live blocks and bytes [allocated ones]
//   MAPPED_LIBRARIES:
#include <algorithm>
#include <cmath>

#include "server/base/words.hpp"
#include "server/model/sum_limit.hpp"
#include "server/source/import/builder/made_up_addresses.hpp"
#include "server/source/import/formats/decoration.hpp"
#include "server/source/import/formats/formats.hpp"
#include "server/source/import/formats/mapped_code.hpp"
#include "server/source/import/syntax/words.hpp"

namespace tidemark::server::importing {
namespace {

constexpr std::string_view kProfileMagic = "heap_v2/";
// A capture needs a length, to be drawn.
constexpr Time kLengthOfInstant = 1000;

struct SampledStack {
    std::vector<std::uint64_t> addresses;
    protocol::Holding live;
    protocol::Holding allocated;
};

// jemalloc's own frames start each stack. It may be linked in, with a prefix on its names.
bool isInJemalloc(const MappedCode::Code& code) {
    const std::string_view name =
        std::string_view(code.function).substr(0, code.function.find('('));
    const Words entryPoints{"malloc",  "calloc",         "realloc",       "memalign", "valloc",
                            "mallocx", "posix_memalign", "aligned_alloc", "rallocx",  "xallocx"};
    return fileName(code.path).starts_with("libjemalloc") ||
           std::ranges::count(entryPoints, name) > 0 ||
           startsWithAny(name, {"je_", "_rjem_", "prof_backtrace", "prof_tctx_create",
                                "prof_alloc_prep", "malloc_default", "imalloc", "irallocx",
                                "ixallocx", "do_rallocx", "operator new"}) ||
           name.find("newImpl<") != name.npos || name.find("fallback_impl<") != name.npos;
}

class JemallocReader {
public:
    JemallocReader(Input& input, CaptureBuilder& builder)
        : input_(input),
          builder_(builder),
          code_(builder, modifiedUnixNs(input.file())),
          pool_(builder.declarePool("malloc", {}, protocol::kHost)),
          thread_(builder.addThread(0, "all threads")) {}

    Ending read() {
        while (const auto line = input_.nextLine()) {
            const std::string text = withPlainSpaces(trimmed(line->text));
            if (hasMappings_)
                code_.addLine(text);
            else if (!line->end.empty() || text.ends_with(']') ||
                     text.ends_with("S:"))  // else it was cut short
                readLine(text);
        }
        input_.setPosition({});
        describeProcess();
        const bool accumulates = std::ranges::any_of(
            sampled_, [](const SampledStack& stack) { return stack.allocated.bytes != 0; });
        builder_.process().unknown = {.turnover = !accumulates, .lifetimes = true};
        if (accumulates)
            restateTotals();
        else
            addLiveBlocks();
        if (!hasMappings_) builder_.notice("The file stops before its MAPPED_LIBRARIES.");
        return {hasMappings_, kLengthOfInstant};
    }

private:
    static std::int64_t modifiedUnixNs(const File& file) {
        const timespec time = file.status().st_mtim;
        return time.tv_sec * 1'000'000'000 + time.tv_nsec;
    }

    void readLine(std::string_view line) {
        if (!period_) {
            if (lowerCase(line).starts_with(kProfileMagic))
                period_ = parseCount(line.substr(kProfileMagic.size()), "the sampling period");
        } else if (line.starts_with('@')) {
            readStack(line.substr(1));
        } else if (line.starts_with("t*:")) {
            if (!sampled_.empty()) readFigures(line.substr(3));
        } else if (lowerCase(line) == "mapped_libraries:") {
            hasMappings_ = true;
        } else if (const bool isOfThread =
                       line.size() > 1 && line[0] == 't' && digitsValue(line.substr(1, 1));
                   !isOfThread && !line.empty() && !line.starts_with('#') && !isCodeFence(line)) {
            // A thread's name may end in a line break, so even this line does not refuse the file.
            if (line.find('[') != line.npos || line.starts_with("0x"))
                fail("{} is no line of a heap profile", excerpt(line));
            countUnreadableDetail(builder_);
        }
    }

    void readStack(std::string_view words) {
        std::vector<std::uint64_t>& addresses = sampled_.emplace_back().addresses;
        while (!(words = trimmed(words)).empty()) {
            const std::string_view word = takeWord(words);
            addresses.push_back(
                ifReadable(builder_, [&] { return parseHex(word, "an address"); }).value_or(0));
        }
    }

    void readFigures(std::string_view line) {
        std::string text(line);
        std::ranges::replace_if(
            text, [](char c) { return c == ':' || c == '[' || c == ']'; }, ' ');
        std::string_view words = text;
        for (protocol::Holding* figures : {&sampled_.back().live, &sampled_.back().allocated}) {
            const std::uint64_t count = parseCount(takeWord(words), "a count of blocks");
            *figures = corrected(count, parseCount(takeWord(words), "a count of bytes"));
        }
    }

    // A block of `size` bytes is sampled with the chance 1 - exp(-size / period). As in jeprof, the
    // mean size at the stack stands for each block's; jemalloc writes its figures to suit that.
    protocol::Holding corrected(std::uint64_t count, std::uint64_t bytes) const {
        if (bytes == 0) return {};
        double scale = 1;
        if (count != 0 && *period_ != 0)
            scale = -1 / std::expm1(-static_cast<double>(bytes) / static_cast<double>(count) /
                                    static_cast<double>(*period_));
        const auto scaled = [scale](std::uint64_t figure) {
            const double estimate = std::round(static_cast<double>(figure) * scale);
            if (estimate >= 0x1p63) throw SumPastLimit("the blocks of one call stack");
            return static_cast<std::uint64_t>(estimate);
        };
        return {std::max<std::uint64_t>(scaled(count), 1), scaled(bytes)};
    }

    void describeProcess() {
        if (!period_) fail("it is cut short");
        protocol::Process& process = builder_.process();
        if (!code_.program().empty()) process.name = fileName(code_.program());
        process.timeUnit = protocol::TimeUnit::None;
        process.startUnixNs = modifiedUnixNs(input_.file());
        process.sampleBytes = *period_ > 1 ? *period_ : 0;
        // Only its name, PREFIX.PID.NUMBER.f.heap, tells that a profile was written at exit.
        const bool isFinal = fileName(input_.file().name()).find(".f.heap") != std::string::npos;
        process.origin = isFinal ? protocol::Origin::Import : protocol::Origin::ImportedWindow;
    }

    Id stackOf(const SampledStack& stack) {
        std::vector<Frame> frames;
        for (const std::uint64_t address : stack.addresses) {
            // It is a return address, so the call is the instruction before it.
            const MappedCode::Code& code = code_.at(address == 0 ? 0 : address - 1);
            if (!frames.empty() || !isInJemalloc(code)) frames.push_back(code.frame);
        }
        return builder_.stacks().stack(frames);
    }

    // One block stands for all that are live at a stack.
    protocol::SiteDef siteOf(const SampledStack& stack) {
        if (!std::in_range<std::uint32_t>(stack.live.count) ||
            stack.live.bytes > protocol::kMaxBlockBytes)
            failAtLimit("a call stack", "2^32 live blocks and 256 TiB");
        const auto weight =
            static_cast<std::uint32_t>(std::max<std::uint64_t>(stack.live.count, 1));
        return {.pool = pool_, .stack = stackOf(stack), .counting = {weight}};
    }

    void addLiveBlocks() {
        for (const SampledStack& stack : sampled_) {
            if (stack.live.count == 0) continue;
            protocol::SiteDef site = siteOf(stack);
            site.counting.earlier = true;
            builder_.allocate(thread_, site, addresses_.take(), stack.live.bytes);
        }
    }

    // What was allocated and freed has no events, so it is given as the totals of a checkpoint.
    void restateTotals() {
        Restatement state;
        protocol::SiteState all;
        for (const SampledStack& stack : sampled_) {
            const protocol::Holding& live = stack.live;
            const protocol::SiteState figures{0,
                                              std::max(stack.allocated.count, live.count),
                                              std::max(stack.allocated.bytes, live.bytes),
                                              live,
                                              live,
                                              live,
                                              live};
            if (figures.allocations == 0) continue;
            const Id site = builder_.defineSite(siteOf(stack));
            addWithinLimit(state.sites[site], figures);
            addWithinLimit(all, figures);
            if (live.count != 0)
                state.blocks.push_back(
                    {state.start.nextBlock++, 0, addresses_.take(), live.bytes, site, thread_});
        }
        protocol::Totals totals{0,
                                all.allocations,
                                all.allocations - all.live.count,
                                all.allocatedBytes,
                                all.allocatedBytes - all.live.bytes,
                                all.live.bytes};
        state.end.total = totals;
        totals.key = protocol::kHost;
        state.end.places = {totals};
        totals.key = static_cast<std::int32_t>(pool_);
        state.end.pools = {totals};
        builder_.leaveGap(
            {.sinceStart = true, .eventsMissing = true, .restatement = std::move(state)});
    }

    Input& input_;
    CaptureBuilder& builder_;
    MappedCode code_;
    PoolId pool_;
    Id thread_;
    std::optional<std::uint64_t> period_;
    bool hasMappings_ = false;
    std::vector<SampledStack> sampled_;
    MadeUpAddresses addresses_;
};

}  // namespace

bool startsLikeJemallocProfile(std::string_view start) {
    return hasLineThatStartsWith(start, kProfileMagic);
}

Ending readJemallocProfile(Input& input, CaptureBuilder& builder) {
    return JemallocReader(input, builder).read();
}

}  // namespace tidemark::server::importing
