#include <array>

#include "pipeline/feed.h"

namespace fastread {
namespace {

// Rows are worked out by the workers that read them, so no one thread handles every row.
class IndexedRows final : public Rows {
 public:
  IndexedRows(const RowIndex& index, const LoaderOptions& options, Position position)
      : index_(index),
        first_(position.step * options.batch_size),
        size_(std::min(options.batch_size, index.rows() - first_)) {
    if (options.shuffle) {
      order_.emplace(index.rows(), key_for(options.seed, position.epoch, Draw::kRowOrder));
    }
  }

  size_t size() const override { return size_; }
  uint64_t bytes() const override { return size_ * index_.mean_record_bytes(); }

  void locate(size_t first, std::span<RecordRef> out) const override {
    std::array<uint64_t, 64> rows{};
    for (size_t done = 0; done < out.size(); done += rows.size()) {
      const size_t count = std::min(rows.size(), out.size() - done);
      for (size_t i = 0; i < count; ++i) {
        const uint64_t position = first_ + first + done + i;
        rows[i] = order_ ? (*order_)(position) : position;
      }
      index_.locate({rows.data(), count}, &out[done]);
    }
  }

 private:
  const RowIndex& index_;
  uint64_t first_;
  size_t size_;
  std::optional<Permutation> order_;
};

class IndexedFeed final : public Feed {
 public:
  IndexedFeed(const RowIndex& index, const LoaderOptions& options, Position start)
      : index_(index), options_(options), next_(start) {}

  std::unique_ptr<Rows> next() override {
    if (next_.step >= steps_in_epoch(index_.rows(), options_)) {
      next_ = {next_.epoch + 1, 0};
      return nullptr;
    }
    return indexed_rows(index_, options_, {next_.epoch, next_.step++});
  }

 private:
  const RowIndex& index_;
  const LoaderOptions& options_;
  Position next_;
};

}  // namespace

uint64_t steps_in_epoch(uint64_t rows, const LoaderOptions& options) {
  return options.drop_remainder ? rows / options.batch_size : ceil_div(rows, options.batch_size);
}

std::unique_ptr<Rows> indexed_rows(const RowIndex& index, const LoaderOptions& options,
                                   Position position) {
  return std::make_unique<IndexedRows>(index, options, position);
}

std::unique_ptr<Feed> indexed_feed(const RowIndex& index, const LoaderOptions& options,
                                   Position start) {
  return std::make_unique<IndexedFeed>(index, options, start);
}

}  // namespace fastread
