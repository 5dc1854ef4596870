// Finding what one row of a table holds in one column.
#pragma once

#include <array>
#include <memory_resource>
#include <vector>

#include "io/mapping.h"
#include "table/table.h"
#include "values/value.h"

namespace fastread {

// One entry of one level of a column.
struct Entry {
  const StoredColumn* column;
  const Level* level;
  uint64_t index;
};

// Turns entries into values. A value points into the table wherever its items lie side by side, and
// is otherwise gathered into memory that lasts until release(). For one thread, which must also
// destroy it. A damaged table throws a Fault that names the column.
class CellReader {
 public:
  // The entry of a stored row, in a column that has data.
  Entry entry_of(const StoredColumn& column, uint64_t row);

  Value value(Entry entry);
  // The items of the entry's list, as steps.
  Value sequence(Entry entry);
  void release() { memory_.release(); }

 private:
  class Steps;

  Value gather(Entry entry);
  void add(const Level* level, uint64_t begin, uint64_t end, size_t depth);
  void add_valid(const Level* level, uint64_t begin, uint64_t end, size_t depth);
  void add_lists(const Level* level, uint64_t begin, uint64_t end, size_t depth);
  void add_nulls(const Level* level, uint64_t count, size_t depth);
  void add_numbers(const Level& leaf, uint64_t begin, uint64_t end);
  void note_length(size_t depth, int64_t length);
  // Room for more numbers, after all that have been added.
  uint8_t* extend(uint64_t count, size_t size);
  void spend(uint64_t count, uint64_t bytes_each);
  std::string_view string_at(const Level& leaf, uint64_t index);
  std::string_view file_at(std::string_view path);
  Value with_files(Entry entry);

  template <typename T>
  std::span<T> take(size_t count) {
    return {static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T))), count};
  }
  template <typename T>
  std::span<T> kept(const std::vector<T>& items) {
    const std::span copy = take<T>(items.size());
    std::uninitialized_copy(items.begin(), items.end(), copy.begin());
    return copy;
  }

  BorrowedReads guard_;
  std::array<std::byte, 4 * kKiB> first_block_;
  std::pmr::monotonic_buffer_resource memory_{first_block_.data(), first_block_.size()};
  // The last search of entry_of(), which serves all columns that are chunked alike.
  const StoredColumn::Starts* starts_ = nullptr;
  size_t chunk_ = 0;

  // What gather() has found so far.
  DType dtype_ = DType::kBytes;
  Bytes in_place_;  // The numbers, for as long as they are one run in the table.
  std::vector<uint8_t> numbers_;
  std::vector<std::string_view> strings_;
  std::vector<size_t> nulls_;
  std::vector<int64_t> dims_;
  size_t items_ = 0;
  bool has_null_lists_ = false;
  uint64_t spent_ = 0;
};

}  // namespace fastread
