#include "server/query/tree_paths.hpp"

#include <fmt/core.h>

#include "server/query/groups.hpp"

namespace tidemark::server {

TreePaths::TreePaths(const Capture& capture, const TreeOptions& options,
                     std::vector<SourceFrame>& frames)
    : catalog_(capture.catalog),
      options_(options),
      frames_(frames),
      withoutHidden_(catalog_, EndMarks::Visited),
      withHidden_(catalog_, EndMarks::Visited),
      hashes_(1),
      framesAt_(capture, eachFrame([this](const SourceFrame& frame) { return frameOf(frame); })) {
    frames_.assign(1, {.function = "(all)"});
}

TreePaths::Path TreePaths::pathOf(const Share& share) {
    const Site& site = catalog_.sites[share.site];
    const std::string& label = catalog_.texts[site.label];
    const auto only = [&](std::string_view name, const char* otherwise) {
        return paths_.add(0, named(name, otherwise));
    };
    switch (options_.grouping) {
        case Grouping::StackAndLabel:
            if (!label.empty()) return paths_.add(pathOfStack(site.stack), named(label));
            [[fallthrough]];
        case Grouping::Stack: return pathOfStack(site.stack);
        case Grouping::Label: return only(label, "(no label)");
        case Grouping::Owner: return pathOfOwner(catalog_.texts[site.owner]);
        case Grouping::Zone: return only(catalog_.texts[site.zone], "(no zone)");
        case Grouping::Holder:
            return only(groupNameOf(catalog_, share, options_.grouping), "(no holder)");
        case Grouping::Thread:
        case Grouping::Pool: break;
    }
    return only(groupNameOf(catalog_, share, options_.grouping), "(unknown)");
}

TreePaths::Path TreePaths::pathOfStack(StackIndex stack) {
    Path path = 0;
    for (const bool hiddenToo : {false, true}) {
        const auto extend = [&](Path outer, AddressIndex address) {
            const std::vector<Frame>& frames = framesAt_(address);
            for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
                if (hiddenToo || !frame->hidden) outer = paths_.addFolding(outer, frame->level);
            return outer;
        };
        path = (hiddenToo ? withHidden_ : withoutHidden_).of(stack, extend);
        if (path != 0 && !frames_[paths_[path].level].isMark()) return path;
    }
    return paths_.add(path, named("(no stack)"));
}

TreePaths::Path TreePaths::pathOfOwner(std::string_view owner) {
    Path path = 0;
    for (std::size_t begin = 0; begin <= owner.size();) {
        const std::size_t end = std::min(owner.find('/', begin), owner.size());
        path = paths_.add(path, named(owner.substr(begin, end - begin), "(no owner)"));
        begin = end + 1;
    }
    return path;
}

TreePaths::Frame TreePaths::frameOf(const SourceFrame& frame) {
    return {levelOf(frame), options_.hides && !frame.isMark() && options_.hides(frame)};
}

TreePaths::Level TreePaths::named(std::string_view name, const char* otherwise) {
    return levelOf({.function = std::string(name.empty() ? otherwise : name)});
}

TreePaths::Level TreePaths::levelOf(SourceFrame frame) {
    const bool nameless = frame.function.empty();
    if (!options_.byLine && !nameless) frame.line = 0;
    const bool byOffset = nameless && frame.file.empty();
    std::string text =
        fmt::format("{}\n{}\n{}", frame.function, frame.file.empty() ? frame.module : frame.file,
                    byOffset ? frame.offset : frame.line);
    const auto [entry, isNew] = levels_.try_emplace(std::move(text), frames_.size());
    if (isNew) {
        frames_.push_back(std::move(frame));
        hashes_.push_back(std::hash<std::string>()(entry->first));
    }
    return entry->second;
}

}  // namespace tidemark::server
