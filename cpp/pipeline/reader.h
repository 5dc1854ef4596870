// A source together with the features to read from it.
#pragma once

#include "pipeline/columns/column.h"
#include "tfrecord/example_parser.h"

namespace fastread {

// Immutable but for the source's lazy parts. Thread-safe, and usable after a fork. The bytes
// tensors of its batches may point into it.
class Reader {
 public:
  struct Entry {
    std::unique_ptr<Column> column;
    size_t first_output;
    size_t outputs;
  };

  explicit Reader(const PlanNode& plan) : Reader(plan, WantedKeys()) {}

  const Source& source() const { return *source_; }
  std::span<const Entry> columns() const { return columns_; }
  const ExampleParser& parser() const { return parser_; }

  size_t outputs() const { return columns_.back().first_output + columns_.back().outputs; }
  size_t row_bytes() const { return row_bytes_; }
  bool needs_index() const { return needs_index_; }
  bool needs_first_row() const { return needs_first_row_; }
  bool for_gpu() const { return for_gpu_; }

 private:
  Reader(const PlanNode& plan, WantedKeys keys);

  std::unique_ptr<const Source> source_;
  std::vector<Entry> columns_;
  ExampleParser parser_;
  size_t row_bytes_ = 0;
  bool needs_index_ = false;
  bool needs_first_row_ = false;
  bool for_gpu_ = false;
};

}  // namespace fastread
