#include <algorithm>
#include <chrono>
#include <iostream>

#include "server/base/format.hpp"
#include "server/base/json_writer.hpp"
#include "server/cli/commands.hpp"
#include "server/output/report/page.hpp"
#include "server/source/session/discovery.hpp"

namespace tidemark::server {
namespace {

using protocol::Advert;

std::string addressOf(const Advert& app) {
    return app.isBackground ? "background" : protocol::toString({app.host, app.port});
}

Time ageOf(const Advert& app) {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    return std::max<Time>(now.count() - app.startUnixNs, 0);
}

void listAsJson(const std::vector<Advert>& apps) {
    JsonWriter json(std::cout);
    json.objects(apps, [&](const Advert& app) {
        json.field("pid", app.pid);
        json.field("name", app.name);
        if (app.rank >= 0) json.field("rank", app.rank);
        json.fieldIf(!app.isBackground, "address", addressOf(app));
        if (app.isBackground) json.field("background_file", app.output);
        json.field("age_ns", ageOf(app));
        json.field("command", app.commandLine);
    });
    std::cout << '\n';
}

void listAsText(const std::vector<Advert>& apps) {
    using enum Table::Style;
    if (apps.empty()) return say("none of your apps is waiting for a viewer");
    const bool anyRank = std::ranges::any_of(apps, [](const Advert& app) { return app.rank >= 0; });
    Table table({{Right, "PID"},
                 {Elastic, "NAME"},
                 {Left, "ADDRESS"},
                 {Right, anyRank ? "RANK" : ""},
                 {Right, "AGE"},
                 {Elastic, "COMMAND"}});
    for (const Advert& app : apps) {
        table.add({std::to_string(app.pid), app.name, addressOf(app),
                   app.rank >= 0 ? std::to_string(app.rank) : "", formatDuration(ageOf(app)),
                   app.isBackground ? "recording to " + app.output : app.commandLine});
    }
    for (const std::string& line : table.lines(Page::kWidth)) std::cout << line << '\n';
}

}  // namespace

void ListCommand::run() const {
    std::vector<Advert> apps = runningApps();
    std::ranges::move(backgroundRecordings(), std::back_inserter(apps));
    (json ? listAsJson : listAsText)(apps);
}

}  // namespace tidemark::server
