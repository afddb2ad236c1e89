#include "client/outputs/viewer_server.hpp"

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <list>
#include <mutex>
#include <thread>

#include "client/outputs/history.hpp"

namespace tidemark::client {
namespace {

using namespace protocol;
using namespace std::chrono_literals;
using asio::ip::tcp;

constexpr std::size_t kMaxViewers = 16;
constexpr std::size_t kMaxStrangers = 32;
constexpr unsigned kPortsToTry = 1000;
// After a crash or an exec, the earlier collector holds the port for a moment longer.
constexpr unsigned kTriesOfChosenPort = 50;
constexpr std::size_t kBytesPerWrite = std::size_t{256} << 10;
constexpr std::size_t kMaxHeldBytes = std::size_t{4} << 20;
constexpr auto kHandshakeLimit = 5s;
constexpr auto kAcceptRetry = 100ms;
constexpr auto kStallLimitAtExit = 1s;
constexpr auto kLimitAtExit = 5s;
constexpr auto kLimitInAHurry = 50ms;

struct Peer {
    explicit Peer(tcp::socket connected)
        : socket(std::move(connected)), deadline(socket.get_executor()) {}

    tcp::socket socket;
    asio::steady_timer deadline;
    Bytes received;
    History::Cursor cursor;
    std::vector<SharedBytes> sending;
    SharedBytes lastTick;
    std::size_t symbolsSent = 0;
    bool mayAsk = false;
};
using PeerPtr = std::shared_ptr<Peer>;

SharedBytes share(ByteView bytes) {
    return std::make_shared<const Bytes>(bytes.begin(), bytes.end());
}

class AsioServer final : public ViewerServer {
public:
    explicit AsioServer(Options options)
        : options_(std::move(options)), history_(options_.historyBytes) {
        bindPort();
        thread_ = std::thread([this, idle = asio::make_work_guard(io_)] { serve(); });
    }

    ~AsioServer() override {
        asio::post(io_, [this] { beginClosing(); });
        thread_.join();
    }

    Endpoint endpoint() const override { return endpoint_; }

    void write(Part part, ByteView bytes) override {
        if (part == Part::Checkpoint) return writeCheckpoint(share(bytes));
        const std::scoped_lock lock(mutex_);
        if (part == Part::Opening) {
            opening_ = share(bytes);
            return asio::post(io_, [this] { accept(); });
        }
        tick_ = part == Part::Tick ? share(bytes) : nullptr;
        if (part != Part::Tick) history_.add(share(bytes), false);
        postFeed();
    }

    void writeCheckpoint(const SharedBytes& bytes) override {
        const std::scoped_lock lock(mutex_);
        tick_ = nullptr;
        checkpointAsked_ = false;
        history_.add(bytes, true);
        // A large one is kept only if a viewer can read it now, or no other will come.
        const auto isStuck = [this](const PeerPtr& viewer) {
            return history_.heldBytesAmong(viewer->sending) > kMaxHeldBytes;
        };
        if (bytes->size() > kMaxHeldBytes && !ending_ && std::ranges::all_of(viewers_, isStuck))
            history_.clear();
        postFeed();
    }

    void hurry() override { limitAtExit_ = kLimitInAHurry; }

    bool takeScanRequest() override {
        const std::scoped_lock lock(mutex_);
        return std::exchange(scanAsked_, false);
    }

    void addSymbols(ByteView chunks) override {
        const std::scoped_lock lock(mutex_);
        symbols_.push_back(share(chunks));
        postFeed();
    }

    bool isSaving() const override { return false; }
    bool isWatched() const override {
        const std::scoped_lock lock(mutex_);
        return !viewers_.empty();
    }

    bool needsCheckpoint(bool last) const override {
        const std::scoped_lock lock(mutex_);
        ending_ |= last;
        if (checkpointAsked_ && !last) return true;
        return std::ranges::any_of(viewers_, [&](const PeerPtr& viewer) {
            return (last || viewer->sending.empty()) && history_.needsCheckpoint(viewer->cursor);
        });
    }

private:
    void bindPort() {
        tcp::endpoint wanted(asio::ip::make_address(options_.endpoint.host),
                             options_.endpoint.port);
        for (unsigned attempt = 1;; ++attempt) {
            acceptor_ = tcp::acceptor(io_, wanted.protocol());
            acceptor_.set_option(tcp::acceptor::reuse_address(true));
            asio::error_code error;
            if (!acceptor_.bind(wanted, error) &&
                !acceptor_.listen(tcp::acceptor::max_listen_connections, error))
                break;
            if (error != asio::error::address_in_use ||
                (!options_.tryLaterPorts && attempt == kTriesOfChosenPort))
                throw std::system_error(error, "cannot listen on " + toString(options_.endpoint));
            if (options_.tryLaterPorts)
                wanted.port(attempt < kPortsToTry ? wanted.port() + 1 : 0);
            else
                std::this_thread::sleep_for(10ms);
        }
        const tcp::endpoint bound = acceptor_.local_endpoint();
        const char* const loopback = bound.address().is_v6() ? "::1" : "127.0.0.1";
        endpoint_ = {bound.address().is_unspecified() ? loopback : bound.address().to_string(),
                     bound.port()};
    }

    void serve() {
        options_.onThreadStart();
        try {
            io_.run();
        } catch (const std::exception&) {
            // Out of memory. Viewers hear no more, and the app goes on.
        }
    }

    void accept() {
        acceptor_.async_accept([this](asio::error_code error, tcp::socket socket) {
            if (closing_) return;
            if (error) {
                timer_.expires_after(kAcceptRetry);
                return timer_.async_wait([this](asio::error_code) { accept(); });
            }
            greet(std::make_shared<Peer>(std::move(socket)));
            accept();
        });
    }

    void dropAfter(const PeerPtr& peer, std::chrono::milliseconds limit) {
        peer->deadline.expires_after(limit);
        peer->deadline.async_wait([this, peer](asio::error_code cancelled) {
            if (!cancelled && peer->deadline.expiry() <= asio::steady_timer::clock_type::now())
                drop(peer);
        });
    }

    template <class Then>
    void receive(const PeerPtr& peer, std::size_t bytes, Then then) {
        peer->received.resize(bytes);
        asio::async_read(peer->socket, asio::buffer(peer->received),
                         [this, peer, then](asio::error_code error, std::size_t) {
                             error || !peer->socket.is_open() ? drop(peer) : then();
                         });
    }

    void greet(const PeerPtr& peer) {
        if (strangers_.size() == kMaxStrangers) drop(PeerPtr(strangers_.front()));
        strangers_.push_back(peer);
        dropAfter(peer, kHandshakeLimit);
        receive(peer, kHelloHeaderBytes, [this, peer] {
            const std::optional<HelloHeader> hello = parseHelloHeader(peer->received);
            if (!hello) return drop(peer);
            receive(peer, hello->tokenBytes, [this, peer, hello] { answer(peer, hello->version); });
        });
    }

    Verdict judge(const Peer& peer, std::uint32_t version) const {
        if (!tokensMatch(options_.token, std::string(peer.received.begin(), peer.received.end())))
            return Verdict::WrongToken;
        if (version < kFormatVersion) return Verdict::ViewerTooOld;
        return viewers_.size() < kMaxViewers ? Verdict::Accepted : Verdict::TooManyViewers;
    }

    void answer(const PeerPtr& peer, std::uint32_t version) {
        const Verdict verdict = judge(*peer, version);
        // A fresh socket always has room for these few bytes.
        asio::error_code error;
        asio::write(peer->socket, asio::buffer(encodeVerdict(verdict)), error);
        if (error || verdict != Verdict::Accepted) return drop(peer);

        peer->socket.set_option(tcp::no_delay(true), error);
        peer->socket.set_option(tcp::socket::keep_alive(true), error);
        strangers_.remove(peer);
        awaitRequest(peer);
        {
            const std::scoped_lock lock(mutex_);
            viewers_.push_back(peer);
            peer->sending = {opening_};
        }
        send(peer);
        options_.onViewerJoined();
    }

    void awaitRequest(const PeerPtr& viewer) {
        receive(viewer, 1, [this, viewer] {
            const auto request = static_cast<Request>(viewer->received.front());
            if (request != Request::MoreMayFollow && request != Request::Checkpoint &&
                request != Request::Scan)
                return drop(viewer);
            viewer->mayAsk = true;
            awaitRequest(viewer);
            const std::scoped_lock lock(mutex_);
            checkpointAsked_ |= request == Request::Checkpoint;
            scanAsked_ |= request == Request::Scan;
        });
    }

    // With the lock held.
    void postFeed() {
        if (!viewers_.empty() && !std::exchange(feedPosted_, true))
            asio::post(io_, [this] { feedAll(); });
    }

    // Null unless slow viewers keep too much alive that the history has dropped.
    PeerPtr costliestViewer() const {
        const std::scoped_lock lock(mutex_);
        if (viewers_.empty() || history_.heldBytes() <= kMaxHeldBytes) return nullptr;
        return std::ranges::max(viewers_, {}, [this](const PeerPtr& viewer) {
            return history_.heldBytesAmong(viewer->sending);
        });
    }

    void feedAll() {
        {
            const std::scoped_lock lock(mutex_);
            feedPosted_ = false;
        }
        while (const PeerPtr viewer = costliestViewer()) drop(viewer);
        for (const PeerPtr& viewer : std::list(viewers_))
            if (viewer->sending.empty()) feed(viewer);
    }

    void feed(const PeerPtr& viewer) {
        std::unique_lock lock(mutex_);
        viewer->sending = history_.read(viewer->cursor, kBytesPerWrite);
        const bool lost = history_.needsCheckpoint(viewer->cursor);
        if (viewer->sending.empty() && !lost && tick_ && tick_ != viewer->lastTick)
            viewer->sending = {viewer->lastTick = tick_};
        viewer->sending.insert(
            viewer->sending.begin(),
            symbols_.begin() + std::exchange(viewer->symbolsSent, symbols_.size()), symbols_.end());
        lock.unlock();
        if (!viewer->sending.empty()) return send(viewer);
        if (closing_) return sayGoodbye(viewer);
        viewer->deadline.expires_at(asio::steady_timer::time_point::max());
    }

    void sayGoodbye(const PeerPtr& viewer) {
        if (!viewer->mayAsk) return drop(viewer);
        asio::error_code ignored;
        viewer->socket.shutdown(tcp::socket::shutdown_send, ignored);
    }

    void send(const PeerPtr& viewer) {
        std::vector<asio::const_buffer> buffers;
        for (const SharedBytes& bytes : viewer->sending) buffers.push_back(asio::buffer(*bytes));
        const auto onProgress = [this, viewer](asio::error_code error, std::size_t) {
            if (error || !viewer->socket.is_open()) return std::size_t{0};
            dropAfter(viewer, closing_ ? kStallLimitAtExit : options_.stallLimit);
            return kBytesPerWrite;
        };
        asio::async_write(viewer->socket, buffers, onProgress,
                          [this, viewer](asio::error_code error, std::size_t) {
                              error || !viewer->socket.is_open() ? drop(viewer) : feed(viewer);
                          });
    }

    void drop(const PeerPtr& peer) {
        asio::error_code ignored;
        peer->socket.close(ignored);
        peer->deadline.cancel();
        strangers_.remove(peer);
        const std::scoped_lock lock(mutex_);
        viewers_.remove(peer);
        peer->sending.clear();
        if (closing_ && viewers_.empty()) io_.stop();
    }

    void beginClosing() {
        closing_ = true;
        asio::error_code ignored;
        acceptor_.close(ignored);
        if (viewers_.empty()) return io_.stop();
        for (const PeerPtr& viewer : viewers_) dropAfter(viewer, kStallLimitAtExit);
        feedAll();
        timer_.expires_after(limitAtExit_);
        timer_.async_wait([this](asio::error_code) { io_.stop(); });
    }

    const Options options_;
    asio::io_context io_{1};
    tcp::acceptor acceptor_{io_};
    asio::steady_timer timer_{io_};
    Endpoint endpoint_;
    std::list<PeerPtr> strangers_;  // they have not shown a token yet
    bool closing_ = false;
    std::chrono::milliseconds limitAtExit_ = kLimitAtExit;  // read only once it is closing

    // Guards what follows, and each viewer's `cursor` and `sending`. Only the server's thread
    // changes viewers, so it reads them without the lock.
    mutable std::mutex mutex_;
    std::list<PeerPtr> viewers_;
    History history_;
    SharedBytes opening_;
    SharedBytes tick_;
    std::vector<SharedBytes> symbols_;
    bool checkpointAsked_ = false;
    bool scanAsked_ = false;
    mutable bool ending_ = false;
    bool feedPosted_ = false;

    std::thread thread_;
};

}  // namespace

std::unique_ptr<ViewerServer> ViewerServer::listen(Options options) {
    return std::make_unique<AsioServer>(std::move(options));
}

}  // namespace tidemark::client
