// Columns in memory that belongs to someone else, such as NumPy or an Arrow library.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "table/level.h"

namespace fastread {

inline constexpr size_t kMostLevels = 64;

// A leaf of a table's schema, with all that leads to it. The fields of a struct are columns of
// their own.
struct StoredColumn {
  // The first row of each chunk, and then the number of rows.
  using Starts = std::vector<uint64_t>;

  std::string name;
  std::string problem = {};  // If it is not empty, the column has no data, and this says why.
  bool is_struct = false;    // Whether the column only stands for the name of a struct.
  DType dtype = DType::kBytes;
  std::vector<int64_t> shape = {};  // Of one row. A length that varies is -1.
  std::shared_ptr<const Starts> starts = {};
  size_t depth = 0;                // Levels in a chunk.
  std::vector<Level> levels = {};  // Those of the first chunk, then of the second, and so on.
  // For a struct of `bytes` and `path`, as Hugging Face stores a file: the columns of those fields.
  const StoredColumn* bytes = nullptr;
  const StoredColumn* path = nullptr;
};

// A shared_ptr owns it. One thread builds it. It is immutable from then on, and any thread may read
// it, also after a fork.
class Table {
 public:
  Table();
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  // Throws std::invalid_argument if the column has another number of rows than the earlier ones. A
  // name that comes twice cannot be read.
  const StoredColumn& add(StoredColumn column);
  // Keeps `owner` until the table is destroyed, which any thread may do.
  template <typename Owner>
  Owner& keep(const std::shared_ptr<Owner>& owner) {
    owners_.push_back(owner);
    return *owner;
  }
  // Makes row i the stored row `picks[i]`. Throws std::invalid_argument if one is out of range.
  void pick(std::vector<uint64_t> picks);

  uint64_t rows() const { return picks_ ? picks_->size() : stored_rows_.value_or(0); }
  uint64_t stored_row(uint64_t row) const { return picks_ ? (*picks_)[row] : row; }
  const std::deque<StoredColumn>& columns() const { return columns_; }
  // Null if there is none of that name.
  const StoredColumn* find(std::string_view name) const;

  // Whether a read has met a page that a mapped file has lost, and so may have read zeros.
  bool torn() const;

  // Lets this process's plans name the table for as long as it lives.
  static void publish(const std::shared_ptr<Table>& table, std::string name);
  // Null if no live table has that name.
  static std::shared_ptr<const Table> published(std::string_view name);

 private:
  std::vector<std::shared_ptr<const void>> owners_;
  std::deque<StoredColumn> columns_;
  std::map<std::string, StoredColumn*, std::less<>> by_name_;
  std::optional<uint64_t> stored_rows_;
  std::optional<std::vector<uint64_t>> picks_;
  std::string name_;
  size_t earlier_losses_;
  mutable std::atomic<size_t> checked_losses_;
  mutable std::atomic<bool> torn_{false};
};

}  // namespace fastread
