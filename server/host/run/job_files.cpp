#include "server/host/run/job_files.hpp"

#include <utility>

#include "client/outputs/outputs.hpp"

namespace tidemark::server {

JobFiles::FilePtr JobFiles::create(client::Settings settings, std::uint32_t pid) {
    settings.listen.reset();
    FilePtr file;
    client::Outputs outputs(settings, {.pid = pid}, {}, [&](const std::string& path) {
        file = std::make_shared<CaptureWriter>(path, keepBytes_.value_or(settings.keepBytes));
    });
    for (const std::string& line : outputs.takeComplaints()) complaints_.add(line);
    return file;
}

void JobFiles::renameFirst(const std::string& path) {
    if (!first_ || std::exchange(wantedName_, path) == path) return;
    try {
        first_->moveTo(path);
    } catch (const client::WriteError& error) {
        complaints_.add(error.what() + ("; saving to " + first_->path()));
    }
}

const JobFiles::FilePtr& JobFiles::forFirstProcess(const client::Settings& settings,
                                                   std::uint32_t pid) {
    const std::string name = client::outputPath(settings, pid, settings.besideOutput ? 1 : 0);
    if (!wantedName_) {
        wantedName_ = name;
        first_ = create(settings, pid);
    }
    if (!ranks_.empty()) return first_;
    renameFirst(name);
    if (settings.holdsRank) ranks_[settings.rank.number] = first_;
    unheldRank_ = settings.holdsRank ? client::Rank() : settings.rank;
    return first_;
}

// A script that was started as a rank shares its file with the program that it runs.
JobFiles::FilePtr JobFiles::forRank(const client::Settings& settings, std::uint32_t pid,
                                    bool& isNew) {
    const auto [known, isUnknown] = ranks_.try_emplace(settings.rank.number);
    isNew = isUnknown && settings.rank != unheldRank_;
    if (isNew) {
        known->second = create(settings, pid);
    } else if (isUnknown) {
        if (!settings.rank.isAlone) renameFirst(client::outputPath(settings, pid, 0));
        known->second = first_;
    }
    return known->second;
}

std::vector<JobFiles::FilePtr> JobFiles::ofRanks() const {
    std::vector<FilePtr> files;
    for (const auto& [rank, file] : ranks_)
        if (file) files.push_back(file);
    return files;
}

std::vector<JobFiles::FilePtr> JobFiles::all() const {
    std::vector<FilePtr> files = ofRanks();
    std::erase(files, first_);
    if (first_) files.insert(files.begin(), first_);
    return files;
}

void JobFiles::setKeepBytes(std::uint64_t bytes) {
    keepBytes_ = bytes;
    for (const FilePtr& file : all()) file->setKeepBytes(bytes);
}

}  // namespace tidemark::server
