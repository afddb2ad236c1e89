#include "server/query/tree_paths.hpp"

#include <fmt/core.h>

#include "server/query/frames.hpp"
#include "server/query/groups.hpp"

namespace tidemark::server {

TreePaths::TreePaths(const Catalog& catalog, const TreeOptions& options,
                     std::vector<SourceFrame>& frames)
    : catalog_(catalog),
      options_(options),
      frames_(frames),
      hashes_(1),
      byAddress_(catalog.addresses.size()) {
    frames_.assign(1, {.function = "(all)"});
}

void TreePaths::append(const Share& share, std::vector<Level>& levels) {
    const auto first = static_cast<std::ptrdiff_t>(levels.size());
    const Site& site = catalog_.sites[share.site];
    const std::string& label = catalog_.texts[site.label];
    switch (options_.grouping) {
        case Grouping::StackAndLabel:
            if (!label.empty()) levels.push_back(named(label, ""));
            [[fallthrough]];
        case Grouping::Stack: appendStack(site.stack, levels); break;
        case Grouping::Label: levels.push_back(named(label, "(no label)")); break;
        case Grouping::Owner: appendOwner(catalog_.texts[site.owner], levels); break;
        case Grouping::Zone: levels.push_back(named(catalog_.texts[site.zone], "(no zone)")); break;
        case Grouping::Holder:
            levels.push_back(named(groupNameOf(catalog_, share, options_.grouping), "(no holder)"));
            break;
        case Grouping::Thread:
        case Grouping::Pool:
            levels.push_back(named(groupNameOf(catalog_, share, options_.grouping), "(unknown)"));
    }
    if (!options_.bottomUp) std::reverse(levels.begin() + first, levels.end());
}

void TreePaths::appendStack(StackIndex stack, std::vector<Level>& levels) {
    const std::size_t before = levels.size();
    for (const bool hiddenToo : {false, true}) {
        for (const AddressIndex address : catalog_.addressesOf(stack))
            for (const Frame& frame : framesAt(address))
                if (hiddenToo || !frame.hidden) levels.push_back(frame.level);
        if (levels.size() != before) return;
    }
    levels.push_back(named("", "(no stack)"));
}

void TreePaths::appendOwner(std::string_view path, std::vector<Level>& levels) {
    for (std::size_t slash = path.rfind('/'); slash != std::string_view::npos;
         slash = path.rfind('/')) {
        levels.push_back(named(path.substr(slash + 1), "(no owner)"));
        path = path.substr(0, slash);
    }
    levels.push_back(named(path, "(no owner)"));
}

const std::vector<TreePaths::Frame>& TreePaths::framesAt(AddressIndex address) {
    std::vector<Frame>& known = byAddress_[address];
    if (!known.empty()) return known;
    std::vector<SourceFrame> frames;
    appendFrames(catalog_, address, frames);
    for (SourceFrame& frame : frames) {
        const bool hidden = options_.hides && options_.hides(frame);
        known.push_back({levelOf(std::move(frame)), hidden});
    }
    return known;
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
