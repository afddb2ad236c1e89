// The functions of <tidemark/query.h>.
#include <tidemark/query.h>

#include <unistd.h>
#include <climits>

#include "client/recorder/api_helpers.hpp"
#include "client/recorder/requester.hpp"
#include "client/recorder/text_file.hpp"
#include "client/system/errno_guard.hpp"

using namespace tidemark::client;

namespace {

std::string_view nameOrNone(const char* name) { return name != nullptr ? name : ""; }

template <class Row>
int askForRows(const Request& request, const Row** rows, size_t* count) {
    const Reply reply = ask(request);
    *rows = static_cast<const Row*>(reply.data);
    *count = reply.rows;
    return reply.error;
}

template <class Value>
int askForValue(const Request& request, Value* value) {
    const Reply reply = ask(request);
    *value = reply.data != nullptr ? *static_cast<const Value*>(reply.data) : Value{};
    releaseReply(reply.data);
    return reply.error;
}

// `use(text)` returns 0 or an errno.
template <class Use>
int askForText(RequestKind kind, Use use) {
    const ErrnoGuard keepErrno;
    const Reply reply = ask({kind});
    if (reply.error != 0) return reply.error;
    const int error = use({static_cast<const char*>(reply.data), reply.bytes});
    releaseReply(reply.data);
    return error;
}

int writeToFile(RequestKind kind, const char* path) {
    return askForText(kind, [path](std::string_view text) { return saveText(path, text); });
}

void setPaused(bool paused) {
    record([=](ThreadRecorder& thread) {
        if (thread.ring().region().paused.exchange(paused) != paused)
            thread.ring().write({.first = paused, .kind = RecordKind::Pause});
    });
}

}  // namespace

int tidemark_get_totals(const char* pool, tidemark_totals* totals) {
    return askForValue({RequestKind::Totals, nameOrNone(pool)}, totals);
}

int tidemark_get_counter(const char* name, double* value) {
    return askForValue({RequestKind::Counter, nameOrNone(name)}, value);
}

int tidemark_get_pools(const tidemark_pool_totals** rows, size_t* count) {
    return askForRows({RequestKind::Pools}, rows, count);
}

int tidemark_get_live_blocks(const char* pool, const tidemark_block** rows, size_t* count) {
    return askForRows({RequestKind::LiveBlocks, nameOrNone(pool)}, rows, count);
}

int tidemark_get_freed_blocks(const char* pool, const tidemark_block** rows, size_t* count) {
    return askForRows({RequestKind::FreedBlocks, nameOrNone(pool)}, rows, count);
}

int tidemark_get_events(const char* pool, size_t last, const tidemark_event** rows, size_t* count) {
    return askForRows({RequestKind::Events, nameOrNone(pool), last}, rows, count);
}

int tidemark_get_zones(const tidemark_zone_totals** rows, size_t* count) {
    return askForRows({RequestKind::Zones}, rows, count);
}

int tidemark_get_metrics(const tidemark_metric_totals** rows, size_t* count) {
    return askForRows({RequestKind::Metrics}, rows, count);
}

int tidemark_get_counters(const tidemark_counter_value** rows, size_t* count) {
    return askForRows({RequestKind::Counters}, rows, count);
}

void tidemark_release(const void* rows) { releaseReply(rows); }

int tidemark_set_window(size_t events) { return ask({RequestKind::SetWindow, {}, events}).error; }
int tidemark_reset() { return ask({RequestKind::Reset}).error; }

void tidemark_pause() { setPaused(true); }
void tidemark_resume() { setPaused(false); }

int tidemark_is_paused() {
    const ErrnoGuard keepErrno;
    const Region* const region = processRegion();
    return region != nullptr && region->paused.load();
}

int tidemark_start_capture(const char* path) {
    const std::string_view name = nameOrNone(path);
    if (name.empty()) return ENOENT;
    const ErrnoGuard keepErrno;
    // The collector is another process, in another folder.
    std::array<char, PATH_MAX> whole{};
    if (name.front() != '/' && getcwd(whole.data(), whole.size()) == nullptr) return errno;
    std::size_t size = std::string_view(whole.data()).size();
    if (size + 1 + name.size() >= whole.size()) return ENAMETOOLONG;
    if (size != 0) whole[size++] = '/';
    std::ranges::copy(name, &whole[size]);
    return ask({RequestKind::StartCapture, whole.data()}).error;
}

int tidemark_stop_capture() { return ask({RequestKind::StopCapture}).error; }
int tidemark_flush() { return ask({RequestKind::Flush}).error; }

int tidemark_print_summary(FILE* out) {
    return askForText(RequestKind::Summary, [out](std::string_view text) {
        return fwrite(text.data(), 1, text.size(), out) == text.size() ? 0 : errno;
    });
}

int tidemark_write_timeline_csv(const char* path) {
    return writeToFile(RequestKind::TimelineCsv, path);
}

int tidemark_write_zones_csv(const char* path) { return writeToFile(RequestKind::ZonesCsv, path); }
