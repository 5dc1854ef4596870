#include "pipeline/loader.h"

#include <map>

namespace fastread {
namespace {

// Guarded by global_mutex(), and never destroyed: other threads may still look here at exit.
std::map<int64_t, std::weak_ptr<Loader>>& loaders() {
  static auto* const loaders = new std::map<int64_t, std::weak_ptr<Loader>>();
  return *loaders;
}

}  // namespace

Loader::Loader(const PlanNode& plan, std::shared_ptr<const Reader> reader)
    : reader_(std::move(reader)), options_(plan), expected_rows_(plan.optional_count("rows")) {}

std::shared_ptr<Loader> Loader::create(int64_t id, const PlanNode& plan,
                                       std::shared_ptr<const Reader> reader) {
  auto loader = share_in_process(std::unique_ptr<Loader>(new Loader(plan, std::move(reader))));
  const std::scoped_lock lock(global_mutex());
  std::erase_if(loaders(), [](const auto& entry) { return entry.second.expired(); });
  loaders()[id] = loader;
  return loader;
}

std::shared_ptr<Loader> Loader::find_or_create(int64_t id, const PlanNode& plan) {
  {
    const std::scoped_lock lock(global_mutex());
    if (const auto found = loaders().find(id); found != loaders().end()) {
      if (std::shared_ptr<Loader> loader = found->second.lock()) return loader;
    }
  }
  return create(id, plan, std::make_shared<Reader>(plan));
}

bool Loader::streams(const Poll& poll) const {
  return (options_.shuffle && options_.window) || !reader_->source().files(poll).seekable();
}

const RowIndex& Loader::index(const Poll& poll) {
  const Source& source = reader_->source();
  if (source.known_index() == nullptr) {
    Stopwatch watch;
    source.index(poll);
    stats_.ns(Stage::kIndex).add(watch.lap());
  }
  const RowIndex& index = source.index(poll);
  if (expected_rows_ && *expected_rows_ != index.rows()) {
    throw DataError(
        {source.files(poll)[0].name()},
        concat("this and the source's other files now hold ", index.rows(),
               " records, but the dataset was built for ", *expected_rows_, "; build it again"));
  }
  return index;
}

uint64_t Loader::steps_per_epoch(const Poll& poll) {
  return steps_in_epoch(index(poll).rows(), options_);
}

const FileSet& Loader::checked_files(const Poll& poll) const {
  const FileSet& files = reader_->source().files(poll);
  files.expect_unchanged();
  if (files.map()) Mapping::guard();
  return files;
}

std::unique_ptr<Pipeline> Loader::open(uint64_t epoch, const Poll& poll) {
  const FileSet& files = checked_files(poll);
  if (auto pipeline = idle_.take({epoch, 0})) {
    pipeline->skip_epoch_end();
    if (pipeline->position() == Position{epoch, 0}) return pipeline;
  }
  const bool streamed = streams(poll);
  if (reader_->needs_index() || expected_rows_ || (options_.shuffle && !streamed)) index(poll);
  // In order, the index is not needed; but where there is one, it saves finding records one by one.
  const FeedContext context{options_, files, reader_->source().known_index(), stats_};
  return std::make_unique<Pipeline>(*reader_, context, streamed || context.index == nullptr,
                                    Position{epoch, 0});
}

void Loader::park(std::unique_ptr<Pipeline> pipeline) {
  // A reader that knows the epoch's length stops at its last batch, without asking for the end.
  if (pipeline->position().step != 0) pipeline->skip_epoch_end();
  const Position position = pipeline->position();
  if (position.step == 0) idle_.put(std::move(pipeline), position);
}

Batch Loader::batch_at(uint64_t step, const Poll& poll) {
  if (streams(poll)) {
    throw std::invalid_argument("this dataset was built for uncompressed files; build it again");
  }
  const RowIndex& rows = index(poll);
  const uint64_t steps = steps_in_epoch(rows.rows(), options_);
  if (steps == 0) throw std::invalid_argument("this loader has no batches");
  const auto position_of = [&](uint64_t n) { return Position{n / steps, n % steps}; };

  const Position position = position_of(step);
  if (position.step == 0) checked_files(poll);
  std::unique_ptr<Pipeline> pipeline = idle_.take(position);
  if (!pipeline) {
    // Reading ahead pays only if the steps that follow will be asked for too.
    if (after_last_miss_.exchange(step + 1) != step && position.step != 0) {
      Batch batch = assemble_now(*reader_, indexed_rows(rows, options_, position), stats_,
                                 options_.threads, poll);
      stats_.count(batch);
      return batch;
    }
    const FeedContext context{options_, checked_files(poll), &rows, stats_};
    pipeline = std::make_unique<Pipeline>(*reader_, context, false, position);
  }
  std::optional<Batch> batch;
  while (!batch) batch = pipeline->next(poll);
  idle_.put(std::move(pipeline), position_of(step + 1));
  return std::move(*batch);
}

}  // namespace fastread
