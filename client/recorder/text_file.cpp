#include "client/recorder/text_file.hpp"

#include <memory>

#include "client/files/destination.hpp"
#include "client/system/pages.hpp"
#include "client/system/seccomp_filter.hpp"

namespace tidemark::client {
namespace {

int saveTextAt(Destination& place, const char* path, std::string_view text) {
    Descriptor file;
    Refusal refusal = place.find(path);
    if (refusal) return refusal.number;
    const bool isDraft = !place.isStream() && !place.isFixed();
    if (isDraft)
        refusal = place.createDraft(file);
    else
        refusal = place.isStream() ? place.openStream(file, true) : place.lockFound(file);
    if (!refusal && place.isFixed()) refusal = place.overwrite(file);
    if (!refusal) refusal = {writeAll(file.get(), text.data(), text.size())};
    if (!refusal) refusal = {file.close()};
    if (!refusal && isDraft) refusal = place.commitDraft();
    return refusal.number;
}

}  // namespace

int saveText(const char* path, std::string_view text) {
    if (path == nullptr) return EFAULT;
    const Permit permit(need::kWriteFile);
    if (!permit) return EPERM;
    auto* const place = static_cast<Destination*>(mapPages(sizeof(Destination), PageUse::Plain));
    if (place == nullptr) return ENOMEM;
    std::construct_at(place, Destination::Wish{.kind = FileKind::Export, .mayOverwrite = true});
    const int error = saveTextAt(*place, path, text);
    std::destroy_at(place);
    unmapPages(place, sizeof(Destination));
    return error;
}

}  // namespace tidemark::client
