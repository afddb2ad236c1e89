// <tidemark/query.h> for C++17: results as values, and rows that release themselves.
#ifndef TIDEMARK_QUERY_HPP
#define TIDEMARK_QUERY_HPP

#include <tidemark/query.h>

#include <optional>
#include <utility>

namespace tidemark {

// Empty and false if the question could not be answered.
template <class Row>
class Rows {
public:
    template <class Get, class... Arguments>
    explicit Rows(Get get, Arguments... arguments) : error_(get(arguments..., &rows_, &count_)) {}
    Rows(Rows&& other) noexcept
        : rows_(std::exchange(other.rows_, nullptr)),
          count_(std::exchange(other.count_, 0)),
          error_(other.error_) {}
    Rows& operator=(Rows&& other) noexcept {
        std::swap(rows_, other.rows_);
        std::swap(count_, other.count_);
        error_ = other.error_;
        return *this;
    }
    ~Rows() { tidemark_release(rows_); }

    explicit operator bool() const { return error_ == 0; }
    int error() const { return error_; }

    const Row* begin() const { return rows_; }
    const Row* end() const { return rows_ + count_; }
    size_t size() const { return count_; }
    bool empty() const { return count_ == 0; }
    const Row& operator[](size_t index) const { return rows_[index]; }

private:
    const Row* rows_ = nullptr;
    size_t count_ = 0;
    int error_;
};

inline std::optional<tidemark_totals> totals(const char* pool = nullptr) {
    tidemark_totals answer;
    return tidemark_get_totals(pool, &answer) == 0 ? std::optional(answer) : std::nullopt;
}

inline std::optional<double> counter(const char* name) {
    double value = 0;
    return tidemark_get_counter(name, &value) == 0 ? std::optional(value) : std::nullopt;
}

// Without TIDEMARK_ENABLE the C functions have no address, hence the lambdas.
inline Rows<tidemark_pool_totals> pools() {
    return Rows<tidemark_pool_totals>([](auto... all) { return tidemark_get_pools(all...); });
}

inline Rows<tidemark_block> liveBlocks(const char* pool = nullptr) {
    return Rows<tidemark_block>([](auto... all) { return tidemark_get_live_blocks(all...); }, pool);
}

inline Rows<tidemark_block> freedBlocks(const char* pool = nullptr) {
    return Rows<tidemark_block>([](auto... all) { return tidemark_get_freed_blocks(all...); },
                                pool);
}

inline Rows<tidemark_event> events(size_t last = SIZE_MAX, const char* pool = nullptr) {
    return Rows<tidemark_event>([](auto... all) { return tidemark_get_events(all...); }, pool,
                                last);
}

inline Rows<tidemark_zone_totals> zones() {
    return Rows<tidemark_zone_totals>([](auto... all) { return tidemark_get_zones(all...); });
}

inline Rows<tidemark_metric_totals> metrics() {
    return Rows<tidemark_metric_totals>([](auto... all) { return tidemark_get_metrics(all...); });
}

inline Rows<tidemark_counter_value> counters() {
    return Rows<tidemark_counter_value>([](auto... all) { return tidemark_get_counters(all...); });
}

}  // namespace tidemark

#endif
