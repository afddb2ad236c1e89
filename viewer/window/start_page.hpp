// Running apps and jobs, an address box, a button to attach, and recent captures.
#pragma once

#include <QWidget>
#include <functional>

#include "viewer/state/run_watch.hpp"

class QBoxLayout;

namespace tidemark::viewer {

class EntryButton;

QString nameOf(const protocol::Advert& app);  // "python3 · rank 1"

class StartPage : public QWidget {
public:
    using Opener = std::function<void(const std::vector<Source>&)>;
    using Recoverer = std::function<void(const server::AbandonedCapture&)>;

    StartPage(Opener open, const std::function<void()>& browse, const std::function<void()>& attach,
              Recoverer recover);

    // While a file is dragged over the window.
    void setDropping(bool dropping);
    void refreshCaptures();

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    struct EntryList {
        QWidget* widget = nullptr;
        QBoxLayout* entries = nullptr;
        QWidget* whenEmpty = nullptr;
    };

    static EntryList buildList(QWidget* whenEmpty);
    QBoxLayout* buildAddressRow();
    void addEntry(const EntryList& list, EntryButton* entry, const std::vector<Source>& sources);
    void addRanks(const std::vector<protocol::Advert>& apps);
    void addRun(const std::vector<protocol::Advert>& processes, const protocol::Advert* background);
    void refreshApps();

    Opener open_;
    Recoverer recover_;
    EntryList apps_;
    EntryList captures_;
    QWidget* captureCard_ = nullptr;
    std::optional<QStringList> shownApps_;
    QTimer poll_;
};

}  // namespace tidemark::viewer
