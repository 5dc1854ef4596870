#include "pipeline/loader.h"

#include <map>

#include "net/url.h"
#include "pipeline/downloads.h"
#include "pipeline/tfrecord_source.h"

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
  const TfRecordSource* records = reader_->source().as_records();
  return records != nullptr &&
         ((options_.shuffle && options_.window) || !records->files(poll).seekable());
}

uint64_t Loader::count_rows(const Poll& poll) {
  const Source& source = reader_->source();
  const bool counted = source.counted();
  Stopwatch watch;
  const uint64_t rows = source.rows(poll);
  if (!counted) stats_.ns(Stage::kIndex).add(watch.lap());
  if (expected_rows_ && *expected_rows_ != rows) {
    throw DataError(
        {redacted(source.name({}))},
        concat("this and the source's other files now hold ", rows,
               " records, but the dataset was built for ", *expected_rows_, "; build it again"));
  }
  return rows;
}

uint64_t Loader::steps_per_epoch(const Poll& poll) {
  return steps_in_epoch(count_rows(poll), options_);
}

std::unique_ptr<Pipeline> Loader::start(Position position, const Poll& poll) {
  const Source& source = reader_->source();
  const bool streamed = streams(poll);
  if (reader_->needs_index() || expected_rows_ || (options_.shuffle && !streamed)) count_rows(poll);
  return std::make_unique<Pipeline>(
      *reader_, options_, stats_, errors_, position, [&](Workers& workers, Slabs& slabs) {
        // In order, the index is not needed; but where there is one, it saves finding records one
        // by one.
        if (!streamed && source.counted()) {
          return with_downloads(indexed_feed(source, options_, position), source, options_, stats_);
        }
        const TfRecordSource& records = *source.as_records();
        return streamed_feed({options_, records.files(poll), records.known_index(), stats_},
                             workers, slabs, position.epoch);
      });
}

std::unique_ptr<Pipeline> Loader::open(uint64_t epoch, const Poll& poll) {
  reader_->source().prepare(poll);
  if (auto pipeline = idle_.take({epoch, 0})) {
    pipeline->skip_epoch_end();
    if (pipeline->position() == Position{epoch, 0}) return pipeline;
  }
  return start({epoch, 0}, poll);
}

void Loader::park(std::unique_ptr<Pipeline> pipeline) {
  // A reader that knows the epoch's length stops at its last batch, without asking for the end.
  if (pipeline->position().step != 0) pipeline->skip_epoch_end();
  const Position position = pipeline->position();
  if (position.step == 0) idle_.put(std::move(pipeline), position);
}

Batch Loader::batch_at(uint64_t step, const Poll& poll) {
  if (streams(poll)) {
    throw std::invalid_argument(
        "this dataset was built for local, uncompressed files; build it again");
  }
  const uint64_t steps = steps_per_epoch(poll);
  if (steps == 0) throw std::invalid_argument("this loader has no batches");
  const auto position_of = [&](uint64_t n) { return Position{n / steps, n % steps}; };

  const Position position = position_of(step);
  std::unique_ptr<Pipeline> pipeline = idle_.take(position);
  // Reading ahead pays only if the steps that follow will be asked for too.
  if (!pipeline && after_last_miss_.exchange(step + 1) != step && position.step != 0) {
    const Source& source = reader_->source();
    Batch batch = assemble_now(
        *reader_, with_downloads(indexed_rows(source, options_, position), source, poll), stats_,
        options_.threads, options_.on_error, poll);
    ErrorBudget(options_, errors_, false).count(batch);
    stats_.count(batch);
    return batch;
  }
  if (!pipeline || position.step == 0) reader_->source().prepare(poll);
  if (!pipeline) pipeline = start(position, poll);
  std::optional<Batch> batch;
  while (!batch) batch = pipeline->next(poll);
  if (position.step + 1 == steps) pipeline->judge_epoch();
  idle_.put(std::move(pipeline), position_of(step + 1));
  return std::move(*batch);
}

}  // namespace fastread
