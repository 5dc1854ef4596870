// Reading tensors as TFDS stores them, with unknown dimensions anywhere in their shapes.
#pragma once

#include <functional>
#include <optional>

#include "columns/decoder.h"

namespace fastread {

class Inflater;

// Decodes the tensors that a row holds under one key. A column owns it. Immutable. Bad data throws
// a Fault that names the key.
class TensorReader {
 public:
  static constexpr int64_t kUnknown = -1;
  // Is given a tensor's dimensions, which the data backs, and returns the memory for its elements.
  using Place = std::function<uint8_t*(std::span<const int64_t>)>;

  TensorReader(const PlanNode& plan, WantedKeys& keys);

  const std::string& key() const { return key_; }
  DType dtype() const { return dtype_; }
  // The shape of one tensor.
  const std::vector<int64_t>& shape() const { return shape_; }
  // How many tensors a row has, or kUnknown, if they make a dimension of their own.
  std::optional<int64_t> steps() const { return steps_; }

  // Decodes each of the row's tensors in turn, and returns how many there were.
  size_t read(const Tile& tile, size_t row, ColumnContext& context, const Place& place) const;
  // The number of elements in the row's tensors, which are decoded for that.
  size_t count(const Tile& tile, size_t row, ColumnContext& context) const;

 private:
  enum class Encoding : uint8_t { kList, kBytes, kZlib, kImage };

  // Throws for a table's value that is unreadable, has nulls, or has dimensions of another shape.
  void check_typed(Value value) const;
  void read_list(Value value, ColumnContext& context, const Place& place) const;
  void read_packed(Bytes packed, std::span<int64_t> dims, const Place& place) const;
  void read_image(Bytes file, CacheUse& cache, const Place& place) const;
  // Sets `context.files` to the value's strings.
  void find_strings(Value value, ColumnContext& context) const;
  // The dimensions of each of `count` tensors, end to end. One of each may still be unknown.
  std::vector<int64_t> shapes_of(const Tile& tile, size_t row, size_t count) const;
  // The result lies in `scratch`.
  Bytes inflate(Bytes compressed, std::span<const int64_t> dims, Inflater& inflater,
                std::vector<int64_t>& scratch) const;
  // Works out an unknown dimension, and throws unless `dims` then have that many elements.
  void fit(std::span<int64_t> dims, size_t elements) const;
  [[noreturn]] void fail(const std::string& problem) const { throw Fault(problem, key_); }

  std::string key_;
  size_t slot_;
  Encoding encoding_;
  DType stored_;
  DType dtype_;
  std::vector<int64_t> shape_;
  std::optional<int64_t> steps_;
  uint64_t max_bytes_;
  bool required_;
  std::string shape_key_;
  std::optional<size_t> shape_slot_;  // If the record has the dimensions.
  std::optional<Decoder> list_;
  std::optional<Converter> converter_;
};

}  // namespace fastread
