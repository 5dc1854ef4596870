// Feeding batches from a source with random access.
#include <array>

#include "loader/feed.h"
#include "loader/joined_rows.h"
#include "order/carried_loop.h"
#include "order/draws.h"

namespace fastread {
namespace {

// A range of positions. The workers turn them into records, so no one thread handles every row.
class IndexedRows final : public Rows {
 public:
  IndexedRows(const Reader& reader, const Epoch& epoch, Span positions)
      : reader_(reader),
        epoch_(epoch),
        positions_(positions),
        key_(key_for(epoch.seed, epoch.number, Draw::kRow)) {}

  size_t size() const override { return positions_.size(); }
  uint64_t draws(size_t row) const override { return derive(key_, positions_.begin + row); }

  uint64_t bytes() const override {
    uint64_t each = 0;
    for (const Reader::Branch& branch : reader_.branches()) each += branch.source->mean_row_bytes();
    return size() * each;
  }

  void locate(size_t branch, size_t first, std::span<RecordRef> out) const override {
    std::array<uint64_t, 64> buffer{};
    for (size_t done = 0; done < out.size(); done += buffer.size()) {
      const std::span rows(buffer.data(), std::min(buffer.size(), out.size() - done));
      reader_.order().rows(epoch_, positions_.begin + first + done, rows);
      reader_.source(branch).locate(rows, out.subspan(done, rows.size()));
    }
  }

 private:
  const Reader& reader_;
  Epoch epoch_;
  Span positions_;
  uint64_t key_;
};

class IndexedFeed final : public Feed {
 public:
  IndexedFeed(const Reader& reader, const LoaderOptions& options, Position start)
      : reader_(reader), options_(options), next_(start) {}

  StepRows next() override {
    StepRows step = indexed_step(reader_, options_, next_);
    next_ = step.rows ? Position{next_.epoch, step.end} : after_end(options_.batching, next_);
    return step;
  }

 private:
  const Reader& reader_;
  const LoaderOptions& options_;
  Position next_;
};

}  // namespace

StepRows indexed_step(const Reader& reader, const LoaderOptions& options, Position position) {
  Epoch epoch{reader.source_rows(never_interrupt), options.seed, position.epoch, options.shuffle};
  const uint64_t rows = reader.order().size(epoch.source_rows);
  const Schedule rest = schedule_from(options.batching, rows, position.row);
  const Span step = rest.step(0);
  const Span share = rest.share_of(step);
  if (share.size() == 0) return {};
  if (!options.batching.carries())
    return {std::make_unique<IndexedRows>(reader, epoch, share), step.end};

  auto joined = std::make_unique<JoinedRows>();
  for (const auto& [number, positions] : CarriedLoop(options.batching, rows).share_at(position)) {
    epoch.number = number;
    joined->add(std::make_shared<IndexedRows>(reader, epoch, positions), {0, positions.size()});
  }
  return {std::move(joined), step.end};
}

std::unique_ptr<Feed> indexed_feed(const Reader& reader, const LoaderOptions& options,
                                   Position start) {
  return std::make_unique<IndexedFeed>(reader, options, start);
}

}  // namespace fastread
