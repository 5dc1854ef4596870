// Deals TFRecords to shards in turn: record i goes to shard i % shards. For one thread at a time.
// The owner stages the files, and puts them in place after finish().
#pragma once

#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "writing/example_encoder.h"
#include "writing/shard_streams.h"

namespace fastread::writing {

class RecordWriter {
 public:
  RecordWriter(OutputFiles files, Compression compression, size_t threads);

  // Whether a call has thrown after it began to write. The files are then of no use.
  bool is_broken() const { return broken_; }

  // Whether adding a record of this size would only copy it, and so take next to no time.
  bool has_room(size_t bytes) const;

  void add_payload(Bytes payload, const Poll& poll);

  // Returns the features' frame, which lasts until the next call and must go to add_frame(). A
  // Refusal leaves the writer as it was.
  Bytes encode(std::span<NamedValues> features);
  void add_frame(Bytes frame, const Poll& poll);

  // Adds a record for each row. The keys must differ. A Refusal leaves the writer as it was.
  void add_batch(std::span<BatchColumn> columns, const Poll& poll);

  // Writes all that is left, and closes the files. No other call may follow.
  void finish(const Poll& poll);

 private:
  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  // Calls `choose(kind)` with the number type that the key has had, and notes a new one in
  // new_kinds_.
  template <typename Choose>
  void with_kind_of(std::string_view key, const Choose& choose);
  void keep_new_kinds();

  size_t take_shard();
  void deal(Bytes frames, const Poll& poll);

  ShardStreams streams_;
  size_t threads_;
  size_t next_shard_ = 0;
  bool broken_ = false;
  std::unordered_map<std::string, ListKind, KeyHash, std::equal_to<>> number_kinds_;
  std::vector<std::pair<std::string_view, ListKind>> new_kinds_;
  std::vector<EncodingBuffer> buffers_;  // One for each thread.
};

}  // namespace fastread::writing
