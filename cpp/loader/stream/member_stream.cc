#include "loader/stream/member_stream.h"

namespace fastread {
namespace {

StreamOrder::Shape member_shape(const StreamInput& input, const Mixture& mixture, size_t part,
                                size_t files_ahead) {
  const LoaderOptions& options = input.options;
  BufferLimit limit = buffer_limit(options.shuffle, options.window);
  if (!options.shuffle) return {1, files_ahead, limit, Rounds(), /*cuts_files=*/true};

  const auto share_of = [&](uint64_t whole) {
    return std::max<uint64_t>(static_cast<uint64_t>(mixture.count_before(part, whole)), 1);
  };
  limit = {share_of(limit.rows), options.window ? limit.bytes : share_of(limit.bytes)};
  const Rounds rounds =
      options.window ? Rounds() : Rounds(share_of(Rounds::kMostRows), share_of(Rounds::kBytes));
  return {share_of(input.interleave), files_ahead, limit, rounds, /*cuts_files=*/true};
}

StreamInput member_input(const MixedInput& input, size_t part) {
  const RecordSource& records = *input.mix.parts()[part].records;
  return {input.options,
          input.interleave,
          records.files(never_interrupt),
          &records.counts(never_interrupt),
          input.stats,
          nullptr};
}

}  // namespace

MemberOrder::MemberOrder(const StreamInput& input, const Mixture& mixture, size_t part,
                         size_t files_ahead)
    : StreamOrder(input, member_shape(input, mixture, part, files_ahead)),
      index_(*input.index),
      options_(input.options),
      seed_(Mixture::seed_of(part, options_.seed)) {}

void MemberOrder::set_run(Mixture::Count begin, Mixture::Count end) {
  first_pass_ = begin / index_.rows();
  first_row_ = static_cast<uint64_t>(begin % index_.rows());
  rows_ = static_cast<uint64_t>(end - begin);
}

uint64_t MemberOrder::passes() const { return ceil_div(first_row_ + rows_, index_.rows()); }

Position MemberOrder::position_of(Mixture::Count row) const {
  const auto pass = static_cast<uint64_t>(row / index_.rows() - first_pass_);
  return {pass, static_cast<uint64_t>(row % index_.rows()) - rows_in(pass).begin};
}

Span MemberOrder::rows_in(uint64_t pass) const {
  if (pass >= passes()) return {};
  return {pass == 0 ? first_row_ : 0,
          std::min(first_row_ + rows_ - pass * index_.rows(), index_.rows())};
}

uint64_t MemberOrder::key_of(uint64_t pass, Draw draw) const {
  return key_for(seed_, static_cast<uint64_t>(first_pass_ + pass), draw);
}

std::vector<FileSlice> MemberOrder::slices(uint64_t pass) const {
  const Span rows = rows_in(pass);
  if (rows.size() == 0) return {};
  std::optional<uint64_t> key;
  if (options_.shuffle) key = key_of(pass, Draw::kFileOrder);
  return index_.in_records(rows.size() == index_.rows()
                               ? whole_files(index_.first_rows().size() - 1, key)
                               : slices_of_rows(index_.first_rows(), key, rows));
}

uint64_t MemberOrder::buffer_key(uint64_t pass) const {
  return derive(key_of(pass, Draw::kShuffleBuffer), rows_in(pass).begin);
}

MemberStream::MemberStream(const MixedInput& input, size_t part, size_t files_ahead)
    : mixture_(input.mix.mixture()),
      part_(part),
      input_(member_input(input, part)),
      order_(input_, mixture_, part, files_ahead) {}

void MemberStream::attach(LaneThreads& threads, Slabs& slabs, const MemoryBudget& memory,
                          double fraction) {
  // NOLINTNEXTLINE(modernize-make-unique): a LaneContext is an aggregate.
  lanes_.reset(
      new LaneContext{input_, order_, slabs, {input_, memory, usual_lanes(), fraction}, threads});
}

void MemberStream::begin_epoch(Mixture::Count first, uint64_t positions, uint64_t done) {
  records_.reset();
  start_ = mixture_.count_before(part_, first + done);
  end_ = mixture_.count_before(part_, first + positions);
  order_.set_run(mixture_.count_before(part_, first), end_);
}

void MemberStream::open() {
  if (start_ == end_) return;
  const Position at = order_.position_of(std::exchange(start_, end_));
  pass_ = at.epoch;
  records_ = std::make_unique<ShuffledRecords>(*lanes_, pass_);
  records_->start_at(at.row);
}

void MemberStream::draw(std::vector<OwnedRecord>& out, size_t size, Mixture::Count next_row) {
  open();
  if (!records_) return;
  if (draw_across_passes(out, size) && next_row != end_)
    return records_->fill_next_round(/*into_next_epoch=*/true);
  // One more draw takes the lanes to the end of their files, which checks the files' counts.
  std::vector<OwnedRecord> none;
  draw_across_passes(none, 1);
  records_.reset();
}

bool MemberStream::draw_across_passes(std::vector<OwnedRecord>& out, size_t size) {
  for (;; ++pass_) {
    records_->draw(out, size);
    if (out.size() == size) return true;
    if (pass_ + 1 == order_.passes()) return false;
    records_->begin_next_epoch();
  }
}

}  // namespace fastread
