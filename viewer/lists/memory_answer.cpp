#include "viewer/lists/memory_answer.hpp"

#include "server/report/caveats.hpp"
#include "viewer/lists/cells.hpp"
#include "viewer/widgets/text.hpp"

namespace tidemark::viewer {
namespace {

QString idleRulesText(const server::Leaks& leaks) {
    constexpr qsizetype kMostNamed = 5;
    QStringList idle;
    for (const server::SuppressionUse& use : leaks.rules) {
        if (use.count == 0) idle.append("leak:" + displayText(use.rule.pattern));
    }
    if (idle.empty()) return {};
    return counted(idle.size(), "rule") + " hid nothing: " + idle.mid(0, kMostNamed).join(", ") +
           (idle.size() > kMostNamed ? ", …" : "");
}

}  // namespace

MemoryAnswer findMemoryAnswer(const server::CapturePtr& capture, const Subject& subject,
                              MemoryForm form, server::TreeOptions shape,
                              const std::stop_token& stop) {
    const server::Overview& overview = server::overviewOf(*capture);
    std::optional<server::Leaks> leaks;
    if (subject.sortsLeaks())
        leaks = server::findLeaks(*capture, subject.rules, subject.set, subject.grouping, stop);
    const server::BlockSet set =
        leaks ? server::narrowedTo(subject.set, subject.partOf(*leaks)) : subject.set;

    MemoryAnswer answer{subject};
    if (form == MemoryForm::Tree || form == MemoryForm::Flame) {
        shape.grouping = subject.grouping;
        shape.byCount = subject.byCount();
        answer.branches = std::make_shared<Branches>(Branches{
            capture, subject, server::buildTree(*capture, set, shape, stop), shape.bottomUp});
        const server::TreeNode& all = answer.branches->root();
        answer.caption =
            subject.caption(overview, all.count, all.bytes, answer.branches->tree.caveat);
    } else {
        server::Holders holders = leaks
                                      ? subject.partOf(*leaks)
                                      : server::findHolders(*capture, set, subject.grouping, stop);
        answer.caption = subject.caption(overview, holders.count, holders.bytes, holders.caveat);
        if (form == MemoryForm::List) {
            answer.rows = holderRows(capture, subject, std::move(holders), leaks);
        } else {
            answer.histograms = server::findHistograms(*capture, set, stop);
            answer.caption.caveat = displayText(answer.histograms->caveat);
        }
    }
    if (leaks && subject.measure == Measure::Suppressed)
        answer.caption.caveat = idleRulesText(*leaks);
    if (leaks && subject.measure == Measure::Live) {
        const auto sizeOf = [&](const server::Holders& part) {
            return estimated(server::isEstimate(overview), bytesText(part.bytes));
        };
        if (leaks->runtime.count > 0) answer.runtime = sizeOf(leaks->runtime) + " kept by runtimes";
        if (!leaks->rules.empty()) answer.suppressed = sizeOf(leaks->suppressed) + " suppressed";
    }
    return answer;
}

}  // namespace tidemark::viewer
