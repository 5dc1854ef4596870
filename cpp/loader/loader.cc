#include "loader/loader.h"

#include <map>

#include "loader/downloads.h"
#include "loader/read_ahead_feed.h"
#include "loader/remainder.h"
#include "source/record_source.h"

namespace fastread {
namespace {

// Guarded by global_mutex(), and never destroyed: other threads may still look here at exit.
std::map<int64_t, std::weak_ptr<Loader>>& loaders() {
  static auto* const loaders = new std::map<int64_t, std::weak_ptr<Loader>>();
  return *loaders;
}

}  // namespace

std::shared_ptr<Loader> Loader::create(int64_t id, const PlanNode& plan,
                                       std::shared_ptr<const Reader> reader,
                                       std::shared_ptr<const Reader> fallback,
                                       std::shared_ptr<Tally> tally) {
  auto core =
      std::make_shared<LoaderCore>(std::move(reader), std::move(fallback), LoaderOptions(plan),
                                   tally ? std::move(tally) : std::make_shared<Tally>());
  auto loader = share_in_process(std::unique_ptr<Loader>(new Loader(std::move(core))));
  const std::scoped_lock lock(global_mutex());
  std::erase_if(loaders(), [](const auto& entry) { return entry.second.expired(); });
  loaders()[id] = loader;
  return loader;
}

std::shared_ptr<Loader> Loader::find_or_create(int64_t id, std::string_view encoded_plan) {
  {
    const std::scoped_lock lock(global_mutex());
    if (const auto found = loaders().find(id); found != loaders().end()) {
      if (std::shared_ptr<Loader> loader = found->second.lock()) return loader;
    }
  }
  const std::string whole = uncompressed_plan(encoded_plan);
  const PlanNode plan = PlanNode::root(whole);
  return create(id, plan, std::make_shared<Reader>(plan));
}

bool Loader::streams(const Poll& poll) const {
  const RecordSource* records = as_record_source(reader_.source());
  return records != nullptr ? is_streamed(*records, options_, poll) : streamed_mix(poll).streams();
}

const StreamedMix& Loader::streamed_mix(const Poll& poll) const {
  return core_->streamed_mix.get(
      [&] { return std::make_unique<StreamedMix>(reader_, options_, poll); });
}

bool Loader::has_stream_counts(const Poll& poll) const {
  return options_.batching.world == 1 && as_record_source(reader_.source()) != nullptr &&
         streams(poll);
}

uint64_t Loader::count_rows(const Poll& poll) {
  const bool counted = reader_.counted();
  Stopwatch watch;
  const uint64_t rows = reader_.epoch_rows(poll);
  if (!counted) stats().ns(Phase::kIndex).add(watch.lap());
  if (options_.expected_rows && *options_.expected_rows != rows)
    throw miscounted(reader_.source(), rows, *options_.expected_rows);
  return rows;
}

void Loader::build_index(const Poll& poll) {
  count_rows(poll);
  if (reader_.indexed()) return;
  Stopwatch watch;
  reader_.build_index(poll);
  stats().ns(Phase::kIndex).add(watch.lap());
}

std::vector<std::string> Loader::take_warnings() {
  std::vector<std::string> warnings = errors().take_warnings();
  std::ranges::move(reader_.take_warnings(), std::back_inserter(warnings));
  return warnings;
}

Schedule Loader::schedule(uint64_t first, const Poll& poll) {
  return schedule_from(options_.batching, count_rows(poll), first);
}

StepNumbers Loader::step_numbers(const Poll& poll) { return {options_.batching, count_rows(poll)}; }

StreamInput Loader::stream_input(const Poll& poll) {
  const RecordSource& records = *as_record_source(reader_.source());
  const RowIndex* index = records.counted() || records.is_cut() ? &records.counts(poll) : nullptr;
  return {options_, interleave(), records.files(poll), index, stats(), known_counts_};
}

std::vector<int64_t> Loader::counts_for_state(Position position, const Poll& poll) {
  if (!has_stream_counts(poll)) return {};
  return stream_counts_at(stream_input(poll), position);
}

bool Loader::learn_counts(Position position, std::span<const int64_t> counts, const Poll& poll) {
  if (!has_stream_counts(poll)) return true;
  return learn_stream_counts(stream_input(poll), position, counts);
}

OwnedPipeline Loader::start(Position position, const Poll& poll) {
  const RecordSource* records = as_record_source(reader_.source());
  const bool sharded = options_.batching.world > 1;
  // This counts the rows, and refuses a split that cannot be made before any thread starts.
  if (reader_.needs_row_numbers() || reader_.counted() || options_.expected_rows || sharded ||
      batching().carries())
    schedule(position.row, poll);
  // Reading files in order from their start needs no index. But where there is one already, it
  // saves finding the records one by one. With footers, it lets all workers decompress one file.
  const bool by_index =
      !streams(poll) && (records == nullptr || options_.shuffle || sharded || position.row != 0 ||
                         reader_.indexed() || records->has_footers());
  if (by_index) build_index(poll);
  const StreamedMix* mix = by_index || records != nullptr ? nullptr : &streamed_mix(poll);
  if (mix != nullptr) mix->build_index(poll);
  // A new loop most likely replaces the idle ones, which would each hold memory= again.
  if (position.row == 0) idle_.clear();
  return OwnedPipeline(new Pipeline(
      core_, position, [&](Workers& workers, Slabs& slabs, const MemoryBudget& memory) {
        if (by_index) {
          auto feed = with_downloads(indexed_feed(reader_, options_, position), reader_, options_,
                                     stats(), memory);
          feed = with_read_ahead(std::move(feed),
                                 {reader_, memory, workers, stats(), !reader_.has_url_lists()});
          return with_last_step(std::move(feed), reader_, options_, position);
        }
        const auto stream_at = [&](Position at) {
          if (mix == nullptr) return streamed_feed(stream_input(poll), memory, workers, slabs, at);
          return mixed_feed({*mix, reader_, options_, interleave(), stats()}, memory, workers,
                            slabs, at);
        };
        auto feed = with_downloads(with_carry(stream_at, reader_, options_, position), reader_,
                                   options_, stats(), memory, kMemoryPartsBesideStreams);
        return with_last_step(std::move(feed), reader_, options_, position);
      }));
}

OwnedPipeline Loader::open(Position position, const Poll& poll) {
  reader_.expect_unchanged(poll);
  if (auto pipeline = idle_.take(position)) {
    if (position.row == 0) pipeline->skip_epoch_end();
    if (pipeline->position() == position) return pipeline;
  }
  return start(position, poll);
}

void Loader::park(OwnedPipeline pipeline) {
  // A consumer who knows the epoch's length stops at its last batch, without asking for the end.
  if (pipeline->position().row != 0) pipeline->skip_epoch_end();
  const Position position = pipeline->position();
  if (position.row == 0) idle_.put(std::move(pipeline), position);
}

Batch Loader::batch_at(uint64_t step, const Poll& poll, Position resume, uint64_t epochs_done) {
  if (streams(poll)) {
    throw std::invalid_argument(
        "this dataset was built for local, uncompressed files; build it again");
  }
  build_index(poll);
  const auto [position, next] = step_numbers(poll).locate(step, resume, epochs_done);
  const bool ends_epoch = next.epoch != position.epoch;

  OwnedPipeline pipeline = idle_.take(position);
  // Prefetching pays only if the following steps will be asked for too. That is likely at the start
  // of an epoch, and after two misses in a row.
  if (!pipeline && after_last_miss_.exchange(step + 1) != step && position.row != 0) {
    Batch batch = assemble_step(position, poll);
    if (ends_epoch) reader_.expect_unchanged(poll);
    stats().count(batch);
    return batch;
  }
  if (!pipeline || position.row == 0) reader_.expect_unchanged(poll);
  if (!pipeline) pipeline = start(position, poll);
  std::optional<Batch> batch;
  while (!batch) batch = pipeline->next(poll);
  if (ends_epoch) pipeline->check_epoch(poll);
  idle_.put(std::move(pipeline), next);
  return std::move(*batch);
}

std::optional<Batch> Loader::replay(std::shared_ptr<const Reader> reader, Position position,
                                    uint64_t epochs_done, const Poll& poll) const {
  LoaderOptions options = options_;
  // One batch says nothing about its epoch's share of bad rows.
  options.max_errors.reset();
  options.max_error_share.reset();
  Loader apart(std::make_shared<LoaderCore>(std::move(reader), nullptr, std::move(options)));
  apart.interleave_ = interleave();
  apart.known_counts_ = known_counts_;
  apart.reader_.expect_unchanged(poll);
  if (batching().carries())
    position = CarriedLoop(batching(), apart.count_rows(poll)).joined(position, epochs_done);
  if (!apart.streams(poll)) {
    apart.build_index(poll);
    if (apart.schedule(position.row, poll).steps() == 0) return std::nullopt;
    if (Batch batch = apart.assemble_step(position, poll); !batch.empty()) return batch;
  }
  const OwnedPipeline pipeline = apart.start(position, poll);
  std::optional<Batch> batch = pipeline->next(poll);
  while (batch && batch->empty()) batch = pipeline->next(poll);
  return batch;
}

Batch Loader::assemble_step(Position position, const Poll& poll) {
  std::unique_ptr<Rows> rows = indexed_step(reader_, options_, position).rows;
  Batch batch =
      assemble_now(reader_, rows ? with_downloads(std::move(rows), reader_, poll) : no_rows(),
                   stats(), assembly_options(options_), poll);
  ErrorBudget budget(options_, errors(), /*whole_epoch=*/false);
  if (batching().carries()) {
    budget.count_carried(batch, {batching(), count_rows(poll)}, position);
  } else {
    budget.count(batch);
  }
  return batch;
}

}  // namespace fastread
