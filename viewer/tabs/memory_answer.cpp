#include "viewer/tabs/memory_answer.hpp"

#include "server/analysis/caveats.hpp"
#include "server/analysis/resident_account.hpp"
#include "viewer/widgets/cells.hpp"
#include "viewer/wording/scans.hpp"
#include "viewer/wording/text.hpp"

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

// Adds what the verdicts rest on, and the sizes of the lists beside the leaks.
void addVerdicts(MemoryAnswer& answer, const server::Capture& capture, const server::Leaks& leaks) {
    const Subject& subject = answer.subject;
    const bool estimate = server::isEstimate(server::overviewOf(capture));
    Caption& caption = answer.caption;
    if (leaks.scan && server::hasFailed(*leaks.scan)) {
        caption.summary = "The scan failed";
        return;
    }
    if (subject.measure == Measure::Suppressed) caption.caveat = idleRulesText(leaks);
    if (!subject.listsLeaks() && subject.measure != Measure::Reachable) return;
    if (leaks.scan)
        caption.caveat = joinSentences({caption.caveat, displayText(leaks.scan->info.doubt)});
    if (subject.measure == Measure::Reachable) {
        caption.note = "These blocks are not leaks: the program still had a pointer to each.";
        return;
    }
    if (leaks.scan) caption.summary = leakSumText(leaks, estimate);
    if (subject.scan) {
        caption.note = pauseText(subject.scan->info);
    } else if (!subject.live) {
        caption.note = neverFreedText(capture, leaks);
    }
    const auto sizeOf = [&](const server::Holders& part) {
        return estimated(estimate, bytesText(part.bytes));
    };
    if (leaks.reachable.count > 0) answer.reachable = sizeOf(leaks.reachable) + " still reachable";
    if (leaks.runtime.count > 0) answer.runtime = sizeOf(leaks.runtime) + " kept by runtimes";
    if (!leaks.rules.empty()) answer.suppressed = sizeOf(leaks.suppressed) + " suppressed";
}

}  // namespace

MemoryAnswer findMemoryAnswer(const server::CapturePtr& capture, const Subject& subject,
                              MemoryForm form, server::TreeOptions shape,
                              const std::stop_token& stop) {
    const server::Overview& overview = server::overviewOf(*capture);
    const server::GroupLimit limit{.joinsRelatedStacks =
                                       subject.grouping == server::Grouping::StackAndLabel};
    std::optional<server::Leaks> leaks;
    if (subject.sortsLeaks()) leaks = subject.findLeaks(*capture, stop, limit);
    const server::BlockSet set =
        leaks ? server::narrowedTo(subject.set, subject.partOf(*leaks)) : subject.set;

    // Trees and histograms cannot tell apart the blocks of a scan on request.
    if (subject.scan) form = MemoryForm::List;
    MemoryAnswer answer{subject, form};
    if (form == MemoryForm::Tree || form == MemoryForm::Flame) {
        shape.grouping = subject.grouping;
        shape.byCount = subject.byCount();
        answer.branches = std::make_shared<Branches>(
            Branches{capture, subject, server::buildTree(*capture, set, shape, stop),
                     shape.bottomUp, set.filter.parts.value_or(std::vector<server::SitePart>())});
        const server::TreeNode& all = answer.branches->root();
        answer.caption =
            subject.caption(overview, all.count, all.bytes, answer.branches->tree.caveat);
    } else {
        server::Holders holders =
            leaks ? subject.partOf(*leaks)
                  : server::findHolders(*capture, set, subject.grouping, stop, limit);
        answer.caption = subject.caption(overview, holders.count, holders.bytes, holders.caveat);
        if (form == MemoryForm::List) {
            answer.rows = holderRows(capture, subject, std::move(holders), leaks);
        } else {
            answer.histograms = server::findHistograms(*capture, set, stop);
            answer.caption.caveat = displayText(answer.histograms->caveat);
        }
    }
    if (server::hasOnlyResidentMemory(*capture)) {
        answer.caption = {subject.title(overview), "Not known",
                          "Allocations were not recorded.\nThe timeline shows resident memory."};
    } else if (leaks) {
        addVerdicts(answer, *capture, *leaks);
    } else if (subject.window && subject.set.kind == server::BlockSet::Kind::LiveAtEnd) {
        answer.caption.note = "The file does not tell leaks from memory in use.";
    }
    return answer;
}

}  // namespace tidemark::viewer
