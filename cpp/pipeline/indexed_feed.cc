#include <array>

#include "pipeline/feed.h"

namespace fastread {
namespace {

// Rows are worked out by the workers that read them, so no one thread handles every row.
class IndexedRows final : public Rows {
 public:
  IndexedRows(const Source& source, const LoaderOptions& options, Position position)
      : source_(source),
        first_(position.step * options.batch_size),
        size_(std::min(options.batch_size, source.rows(never_interrupt) - first_)),
        key_(key_for(options.seed, position.epoch, Draw::kRow)) {
    if (options.shuffle) {
      order_.emplace(source.rows(never_interrupt),
                     key_for(options.seed, position.epoch, Draw::kRowOrder));
    }
  }

  size_t size() const override { return size_; }
  uint64_t bytes() const override { return size_ * source_.mean_row_bytes(); }
  uint64_t draws(size_t row) const override { return derive(key_, first_ + row); }

  void locate(size_t first, std::span<RecordRef> out) const override {
    std::array<uint64_t, 64> rows{};
    for (size_t done = 0; done < out.size(); done += rows.size()) {
      const size_t count = std::min(rows.size(), out.size() - done);
      for (size_t i = 0; i < count; ++i) {
        const uint64_t position = first_ + first + done + i;
        rows[i] = order_ ? (*order_)(position) : position;
      }
      source_.locate({rows.data(), count}, &out[done]);
    }
  }

 private:
  const Source& source_;
  uint64_t first_;
  size_t size_;
  uint64_t key_;
  std::optional<Permutation> order_;
};

class IndexedFeed final : public Feed {
 public:
  IndexedFeed(const Source& source, const LoaderOptions& options, Position start)
      : source_(source), options_(options), next_(start) {}

  std::unique_ptr<Rows> next() override {
    if (next_.step >= steps_in_epoch(source_.rows(never_interrupt), options_)) {
      next_ = {next_.epoch + 1, 0};
      return nullptr;
    }
    return indexed_rows(source_, options_, {next_.epoch, next_.step++});
  }

 private:
  const Source& source_;
  const LoaderOptions& options_;
  Position next_;
};

}  // namespace

uint64_t steps_in_epoch(uint64_t rows, const LoaderOptions& options) {
  return options.drop_remainder ? rows / options.batch_size : ceil_div(rows, options.batch_size);
}

std::unique_ptr<Rows> indexed_rows(const Source& source, const LoaderOptions& options,
                                   Position position) {
  return std::make_unique<IndexedRows>(source, options, position);
}

std::unique_ptr<Feed> indexed_feed(const Source& source, const LoaderOptions& options,
                                   Position start) {
  return std::make_unique<IndexedFeed>(source, options, start);
}

}  // namespace fastread
