#include "server/query/telling_frames.hpp"

#include "server/base/hash.hpp"
#include "server/base/words.hpp"
#include "server/query/function_name.hpp"
#include "server/query/torch_frames.hpp"

namespace tidemark::server {

TellingFrames::TellingFrames(const Capture& capture, Listener onNewFrame)
    : capture_(capture),
      onNewFrame_(std::move(onNewFrame)),
      frames_(1),
      candidates_(capture.catalog) {}

void TellingFrames::addFramesAt(AddressIndex address) {
    if (address >= ranges_.size()) ranges_.resize(address + 1);
    const std::hash<std::string> hashOf;
    ranges_[address].first = static_cast<Index>(frames_.size());
    for (const SourceFrame& frame : framesAt(capture_, address)) {
        const std::string function = bareFunctionName(frame.function);
        const HeadlineRank rank = headlineRank(frame);
        const bool inLibrary = fileName(frame.module).find(".so") != std::string_view::npos;
        frames_.push_back(
            {.module = &*texts_.insert(frame.module).first,
             .torchFunction = isInTorch(function) ? &*texts_.insert(function).first : nullptr,
             .call =
                 mixHash(mixHash(hashOf(frame.function), hashOf(frame.file)), placeOfCall(frame)),
             .address = address,
             .rank = rank,
             .isPlumbing = rank == HeadlineRank::PythonPlumbing || rank == HeadlineRank::Plumbing,
             .hasFile = !frame.file.empty(),
             .isNamelessInLibrary = inLibrary && frame.file.empty() && frame.function.empty()});
        if (onNewFrame_) onNewFrame_(frame);
    }
    ranges_[address].end = static_cast<Index>(frames_.size());
}

SourceFrame TellingFrames::describe(Index frame) const {
    const AddressIndex address = frames_[frame].address;
    return framesAt(capture_, address)[frame - ranges_[address].first];
}

TellingFrames::Headline TellingFrames::headlineOf(StackIndex stack) {
    const auto needsCaller = [this](AddressIndex address) {
        const Index innermost = at(address).first;
        return frames_[innermost].rank != HeadlineRank::OwnPython;
    };
    const auto step = [this](Candidate found, StackIndex callee, AddressIndex address) {
        const Range range = at(address);
        for (Index index = range.end; index-- > range.first;) {
            const Frame& frame = frames_[index];
            if (found.best.frame == 0 || frame.rank <= frames_[found.best.frame].rank)
                found.best = {index, callee};
            if (frame.torchFunction != nullptr || frame.rank == HeadlineRank::Named)
                found.startsInTorch = frame.torchFunction != nullptr;
        }
        return found;
    };
    const Candidate found = candidates_.of(stack, needsCaller, step);
    if (found.startsInTorch && frames_[found.best.frame].rank >= HeadlineRank::Named)
        return torchHeadlineOf(stack).value_or(found.best);
    return found.best;
}

std::optional<TellingFrames::Headline> TellingFrames::torchHeadlineOf(StackIndex stack) {
    std::vector<Headline> places;
    const Headline innermost{at(capture_.catalog.stacks[stack].frame).first, stack};
    walkOutFrom(innermost, [&](StackIndex callee, Index index) {
        const Frame& frame = frames_[index];
        if (frame.torchFunction == nullptr && frame.rank != HeadlineRank::Named) return true;
        if (torchFunctions_.size() == places.size()) torchFunctions_.emplace_back();
        // Of someone else's frame, it only matters that it has a name.
        torchFunctions_[places.size()] =
            frame.torchFunction != nullptr ? std::string_view(*frame.torchFunction) : "caller";
        places.push_back({index, callee});
        return frame.torchFunction != nullptr;
    });
    const std::optional<std::size_t> place =
        torchHeadline(std::span(torchFunctions_).first(places.size()));
    return place ? std::optional(places[*place]) : std::nullopt;
}

}  // namespace tidemark::server
