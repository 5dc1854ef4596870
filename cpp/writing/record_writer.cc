#include "writing/record_writer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/event.h"
#include "formats/tfrecord/frame.h"

namespace fastread::writing {

RecordWriter::RecordWriter(OutputFiles files, Compression compression, size_t threads)
    : streams_(std::move(files), compression, threads), threads_(threads), buffers_(threads) {}

template <typename Choose>
void RecordWriter::with_kind_of(std::string_view key, const Choose& choose) {
  const auto known = number_kinds_.find(key);
  ListKind kind = known == number_kinds_.end() ? ListKind::kUnset : known->second;
  choose(kind);
  if (known == number_kinds_.end() && kind != ListKind::kUnset) new_kinds_.emplace_back(key, kind);
}

void RecordWriter::keep_new_kinds() {
  for (const auto& [key, kind] : new_kinds_) number_kinds_.emplace(key, kind);
}

bool RecordWriter::has_room(size_t bytes) const {
  return streams_.has_room(next_shard_, bytes + kFrameOverhead);
}

void RecordWriter::add_payload(Bytes payload, const Poll& poll) {
  std::array<uint8_t, kHeaderSize> header{};
  std::array<uint8_t, kFooterSize> footer{};
  store_header(header.data(), payload.size());
  store(footer.data(), masked_crc(payload));
  broken_ = true;
  const size_t shard = take_shard();
  for (const Bytes piece : {Bytes(header), payload, Bytes(footer)})
    streams_.append(shard, piece, poll);
  broken_ = false;
}

Bytes RecordWriter::encode(std::span<NamedValues> features) {
  new_kinds_.clear();
  for (NamedValues& feature : features) {
    try {
      with_kind_of(feature.key, [&](ListKind& kind) { choose_list_kind(feature.values, kind); });
    } catch (const Fault& fault) {
      throw Refusal(feature.key, {}, fault.what());
    }
  }
  const Bytes frame = encode_record(features, buffers_[0]);
  keep_new_kinds();
  return frame;
}

void RecordWriter::add_frame(Bytes frame, const Poll& poll) {
  broken_ = true;
  deal(frame, poll);
  broken_ = false;
}

void RecordWriter::add_batch(std::span<BatchColumn> columns, const Poll& poll) {
  new_kinds_.clear();
  for (BatchColumn& column : columns) {
    if (column.rows() != columns[0].rows()) {
      throw Refusal(column.key(), {},
                    concat("it has ", column.rows(), " rows, but '", printable(columns[0].key()),
                           "' has ", columns[0].rows(), "; give each column one entry a row"));
    }
    with_kind_of(column.key(), [&](ListKind& kind) { column.choose_list_kinds(kind); });
    poll();
  }
  const BatchEncoder encoder(columns);
  broken_ = true;
  keep_new_kinds();

  // Parts are encoded at once, and dealt in order. So those under way have consecutive numbers, and
  // no two of them share a buffer.
  const size_t threads = std::min(threads_, encoder.parts());
  std::atomic<size_t> dealt{0};
  std::vector<Event> turns(threads);
  parallel_for(encoder.parts(), threads > 1 ? threads : 0, poll,
               [&](size_t part, const Poll& cancel) {
                 cancel();
                 const Bytes frames = encoder.encode(part, buffers_[part % threads]);
                 const auto is_next = [&] { return dealt == part; };
                 while (!turns[part % threads].wait(is_next, Clock::now() + kPollInterval))
                   cancel();
                 deal(frames, cancel);
                 ++dealt;
                 turns[(part + 1) % threads].notify_one();
               });
  broken_ = false;
}

void RecordWriter::finish(const Poll& poll) {
  broken_ = true;
  streams_.finish(poll);
  broken_ = false;
}

size_t RecordWriter::take_shard() {
  return std::exchange(next_shard_, next_shard_ + 1 == streams_.size() ? 0 : next_shard_ + 1);
}

void RecordWriter::deal(Bytes frames, const Poll& poll) {
  if (streams_.size() == 1) return streams_.append(0, frames, poll);
  while (!frames.empty()) {
    const size_t size = load<uint64_t>(frames.data()) + kFrameOverhead;
    streams_.append(take_shard(), frames.first(size), poll);
    frames = frames.subspan(size);
  }
}

}  // namespace fastread::writing
