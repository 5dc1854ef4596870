#include "pack/lengths.h"

#include <algorithm>

#include <numeric>

#include "base/hash.h"
#include "base/machine.h"
#include "io/io_tasks.h"
#include "pack/documents.h"

namespace fastread {
namespace {

constexpr uint64_t kMostRowsInTask = 8192;
constexpr uint64_t kBytesInTask = 16 * kMiB;

std::optional<uint64_t> lengths_key(const Reader& counter, std::string_view identity,
                                    const Poll& poll) {
  uint64_t key = hash_text(identity);
  for (const Reader::Branch& branch : counter.branches()) {
    for (const RecordStore* store : branch.stores) {
      const std::optional<uint64_t> version = store->version(poll);
      if (!version) return std::nullopt;
      key = derive(key, *version);
    }
  }
  return key;
}

// The one length that all columns give a row.
uint32_t agreed_length(const Reader& counter, const Documents& documents, const Decoded& decoded,
                       size_t row) {
  const std::span columns = counter.columns();
  const auto length_in = [&](size_t column) {
    return decoded.batch.tensors[column].data<uint64_t>()[row];
  };
  for (size_t column = 1; column < columns.size(); ++column) {
    if (length_in(column) == length_in(0)) continue;
    throw DataError(documents.place(column, row),
                    concat(columns[column].feature, " has ", length_in(column), " values and ",
                           columns[0].feature, " has ", length_in(0),
                           ", but the features of a pack must be equally long within a row; leave "
                           "one out with select, or leave out such rows with filter"));
  }
  if (length_in(0) > Lengths::kLongest) {
    throw DataError(documents.place(0, row),
                    concat(columns[0].feature, " has ", length_in(0), " values, and the most is ",
                           Lengths::kLongest, "; store them as several rows"));
  }
  return static_cast<uint32_t>(length_in(0));
}

// Returns the error of the first bad row, if there is one.
std::optional<DataError> scan_range(const Reader& counter, uint64_t first, std::span<uint32_t> out,
                                    const Poll& poll) {
  std::vector<uint64_t> numbers(out.size());
  std::iota(numbers.begin(), numbers.end(), first);
  const Documents documents(counter, numbers);
  const Decoded decoded(counter, documents, poll);
  const auto is_lengths = [&](const Tensor& tensor) {
    return tensor.buffer && tensor.dtype == DType::kInt64 && tensor.elements() == out.size();
  };
  if (!std::ranges::all_of(decoded.batch.tensors, is_lengths)) throw_bad_plan("lengths");
  std::span skipped = decoded.part.bad_row_numbers;
  for (size_t row = 0; row < out.size(); ++row) {
    const bool bad = !skipped.empty() && skipped.front() == row;
    out[row] = bad ? Lengths::kUnreadable : agreed_length(counter, documents, decoded, row);
    if (bad) skipped = skipped.subspan(1);
  }
  if (decoded.part.bad_rows.empty()) return std::nullopt;
  return decoded.part.bad_rows.front();
}

Arrays scan_lengths(const Reader& counter, const Poll& poll, std::atomic<uint64_t>& done) {
  std::vector<uint32_t> lengths(counter.source_rows(poll));
  uint64_t row_bytes = 1;
  for (const Reader::Branch& branch : counter.branches())
    row_bytes += branch.source->mean_row_bytes();
  const uint64_t each = std::clamp<uint64_t>(
      std::min(kBytesInTask / row_bytes, lengths.size() / usable_cpus()), 1, kMostRowsInTask);
  std::optional<DataError> first_error;
  run_io_tasks(ceil_div(lengths.size(), each), local_io_depth(), poll, [&](size_t i, IoTask& task) {
    const std::span own(&lengths[i * each], std::min(each, lengths.size() - i * each));
    std::optional<DataError> error = scan_range(counter, i * each, own, task.poll());
    if (i == 0) first_error = std::move(error);
    done += own.size();
  });
  const auto bad = [](uint32_t length) { return length == Lengths::kUnreadable; };
  if (first_error && std::ranges::all_of(lengths, bad)) throw DataError(*first_error);
  if (!lengths.empty()) counter.expect_keys_found(poll);
  counter.expect_unchanged(poll);
  Arrays arrays;
  arrays.add(std::move(lengths));
  return arrays;
}

}  // namespace

Lengths::Lengths(const std::shared_ptr<const Reader>& counter, std::string_view identity,
                 const Poll& poll) {
  const uint64_t rows = counter->source_rows(poll);
  if (rows > kMostRows) {
    throw std::invalid_argument(concat("lengths and pack take at most ", kMostRows, " rows, not ",
                                       rows, "; divide the source, or repeat it after packing"));
  }
  if (!std::ranges::all_of(counter->columns(), [](const auto& each) { return each.outputs == 1; }))
    throw_bad_plan("lengths");
  file_ = {lengths_key(*counter, concat(rows, ' ', identity), poll), ".lengths"};
  arrays_ = file_.get({.title = "Measuring rows",
                       .total = rows,
                       .prepare = [&] { counter->build_index(poll); },
                       .make =
                           [counter](const Poll& task_poll, std::atomic<uint64_t>& done) {
                             return scan_lengths(*counter, task_poll, done);
                           }},
                      poll);
  if (all().size() != rows) throw reject({std::string(counter->branches()[0].stores[0]->name({}))});
}

void Lengths::expect_all_readable(const Reader& counter, const Poll& poll) const {
  const auto bad = std::ranges::find(all(), kUnreadable);
  if (bad == all().end()) return;
  counter.build_index(poll);
  const std::array number{static_cast<uint64_t>(bad - all().begin())};
  const Documents document(counter, number);
  const Decoded decoded(counter, document, poll);
  if (decoded.part.bad_rows.empty()) throw reject(document.place(0, 0));
  throw DataError(decoded.part.bad_rows.front());
}

DataError Lengths::reject(Place place) const {
  file_.drop();
  return {std::move(place),
          "the row no longer has the length that was cached for it, so its file or the cache has "
          "been rewritten; make the source again to scan it anew"};
}

}  // namespace fastread
