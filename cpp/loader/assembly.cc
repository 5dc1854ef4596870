#include "loader/assembly.h"

#include <algorithm>

#include "base/clock.h"
#include "loader/remainder.h"

namespace fastread {
namespace {

// Large enough that handing a part over costs next to nothing.
constexpr uint64_t kPartBytes = 256 * kKiB;
// A part also takes time and memory for each column, however few rows it has.
constexpr uint64_t kPartBytesForEachColumn = kKiB;

size_t part_count(uint64_t weight, size_t rows, const AssemblyContext& context) {
  const uint64_t least =
      std::max(kPartBytes, context.reader.columns().size() * kPartBytesForEachColumn);
  return std::max<size_t>(1, std::min({weight / least, rows, 2 * context.options.threads}));
}

}  // namespace

Assembly::Assembly(const AssemblyContext& context, std::shared_ptr<const Rows> rows)
    : context_(context),
      rows_(padded(std::move(rows), context.options.pad_to)),
      weight_(std::max(rows_->bytes(), rows_->size() * context.reader.row_bytes())),
      parts_(1 + part_count(weight_, rows_->size(), context)),
      parts_left_(parts()) {}

bool Assembly::run(size_t part, const Recruit& recruit) noexcept {
  Part& own = parts_[1 + part];
  try {
    if (begin_once()) {
      const size_t rest = rows_->size() - rows_begun_with_;
      PartWriter(context_, *rows_, pending_, own)
          .add(rows_begun_with_ + rest * part / parts(),
               rows_begun_with_ + rest * (part + 1) / parts());
    }
  } catch (...) {
    own.error = std::current_exception();
  }
  // Acquire and release: the last part to end must see what all the others wrote.
  if (parts_left_.fetch_sub(1, std::memory_order_acq_rel) != 1) return false;
  try {
    finish();
  } catch (...) {
    error_ = std::current_exception();
  }
  if (stage_.pieces == 0) {
    done_.store(true);
    return true;
  }
  if (recruit) recruit(std::min(stage_.pieces, context_.options.threads) - 1);
  return help();
}

bool Assembly::help() noexcept {
  Stopwatch watch;
  size_t ended = 0;
  for (size_t piece = 0; (piece = pieces_begun_++) < stage_.pieces; ++ended) stage_.run(piece);
  if (ended == 0) return false;
  context_.stats.ns(stage_.phase).add(watch.lap());
  if (pieces_ended_.fetch_add(ended) + ended != stage_.pieces) return false;
  done_.store(true);
  return true;
}

void Assembly::release_inputs() noexcept {
  rows_->note_decoded();
  rows_.reset();
  for (Part& each : parts_) each = {};
}

Batch Assembly::take() {
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return std::move(batch_);
}

bool Assembly::begin_once() {
  const std::scoped_lock lock(begin_mutex_);
  if (!std::exchange(begun_, true)) {
    try {
      rows_begun_with_ = PartWriter(context_, *rows_, pending_, parts_[0]).begin();
    } catch (...) {
      parts_[0].error = std::current_exception();
    }
  }
  return !parts_[0].error;
}

void Assembly::finish() {
  Stopwatch watch;
  for (Part& part : parts_) {
    if (part.error) std::rethrow_exception(part.error);
    part.strings.move_to(batch_.outputs.strings);
    batch_.record_bytes += part.record_bytes;
    batch_.bad_rows.insert(batch_.bad_rows.end(), part.bad_rows.begin(), part.bad_rows.end());
    std::ranges::copy(part.bad_row_numbers, std::back_inserter(batch_.bad_row_numbers));
  }
  std::span<const size_t> skipped;
  if (context_.options.on_error == OnError::kSkip) skipped = batch_.bad_row_numbers;
  batch_.padding = rows_->padding();
  batch_.rows_tried = rows_->size() - batch_.padding;
  batch_.rows = batch_.rows_tried - skipped.size();
  if (batch_.rows != 0) context_.reader.expect_keys_found(context_.poll);

  const std::span columns = context_.reader.columns();
  const std::span used = std::span(parts_).subspan(rows_begun_with_ == 0 ? 1 : 0);
  std::vector<Staging*> staging(used.size());
  ColumnMemory memory(context_.pool, pending_.memory);
  for (size_t i = 0; i < columns.size(); ++i) {
    for (size_t part = 0; part < used.size(); ++part) staging[part] = &used[part].staging[i];
    const std::span outputs = pending_.outputs(columns[i]);
    memory.switch_to(i);
    columns[i].column->finish(outputs, staging, memory);
    if (skipped.empty() || columns[i].column->ragged_levels() != 0) continue;
    for (Tensor& output : outputs) output.drop_rows(skipped);
  }
  batch_.outputs.tensors = std::move(pending_.tensors);
  for (const Tensor& tensor : batch_.outputs.tensors) output_bytes_ += tensor.memory();
  for (const auto& buffer : batch_.outputs.strings) output_bytes_ += buffer->size();
  context_.stats.ns(Phase::kDecode).add(watch.lap());
  if (context_.options.stage && batch_.rows != 0)
    stage_ = context_.options.stage(batch_.outputs.tensors, batch_.rows, rows_->draws(0));
}

Batch assemble_now(const Reader& reader, std::shared_ptr<const Rows> rows, Stats& stats,
                   const AssemblyOptions& options, const Poll& poll) {
  const auto pool = std::make_shared<BufferPool>();
  std::atomic<bool> interrupted{false};
  const Poll worker_poll = [&] {
    if (interrupted) throw std::runtime_error("interrupted");
  };
  const AssemblyContext context{reader, *pool, stats, options, worker_poll};
  const Poll caller_poll = [&] {
    try {
      poll();
    } catch (...) {
      interrupted = true;
      throw;
    }
  };
  Assembly assembly(context, std::move(rows));
  if (assembly.parts() == 1) {
    assembly.run(0);
  } else {
    parallel_for(assembly.parts(), options.threads, caller_poll,
                 [&](size_t part, const Poll&) { assembly.run(part); });
  }
  return assembly.take();
}

}  // namespace fastread
