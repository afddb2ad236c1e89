#include "server/output/export/stack_texts.hpp"

#include <fmt/core.h>

#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {

StackTexts::StackTexts(const Capture& capture)
    : capture_(capture),
      frames_(capture, eachFrame([](const SourceFrame& frame) {
                  std::string name = frame.function.empty() ? shortFunction(frame) : frame.function;
                  if (!frame.file.empty()) name += fmt::format(" ({}:{})", frame.file, frame.line);
                  std::ranges::replace(name, ';', ',');
                  return name;
              })) {}

std::string StackTexts::operator()(protocol::Id stack) {
    std::string text;
    forEachFrame(capture_, static_cast<StackIndex>(stack), frames_, [&](const std::string& name) {
        text.append(text.empty() ? "" : ";").append(name);
    });
    return text;
}

std::uint64_t ListedStacks::numberOf(protocol::Id stack) {
    if (stack >= numbers_.size()) numbers_.resize(stack + 1);
    if (stack != 0 && numbers_[stack] == 0) {
        numbers_[stack] = ++listed_;
        list_(listed_, static_cast<StackIndex>(stack));
    }
    return numbers_[stack];
}

void ListedStacks::addThoseOfSites(const Capture& capture, const std::stop_token& stop) {
    for (SiteIndex site = 1; site < capture.catalog.sites.size(); ++site) {
        throwIfStopped(stop);
        numberOf(capture.catalog.sites[site].stack);
    }
}

}  // namespace tidemark::server
