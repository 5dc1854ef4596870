// Sources side by side, with the columns to read from them: the engine's side of fastread.Source.
#pragma once

#include "columns/column.h"
#include "loader/required_keys.h"
#include "order/order.h"
#include "source/source.h"

namespace fastread {

// A shared_ptr owns it, since several loaders may read it. Immutable but for what its sources work
// out on first use. Thread-safe, and usable after a fork. A batch's bytes tensors may point into
// it.
class Reader {
 public:
  // One source of a zip, or the only source. A row is made of one record from each branch.
  struct Branch {
    SharedSource source;
    std::vector<const RecordStore*> stores;
    KeySet keys;
    std::vector<std::unique_ptr<const RequiredKeys>> required;  // For each store.
  };

  struct Entry {
    std::unique_ptr<Column> column;
    size_t branch;
    size_t first_output;
    size_t outputs;
    std::string feature;  // For messages.
  };

  // `sources` are the plan's sources if the caller has them already; otherwise they are made here.
  // `features` names the feature of each column; with none, messages name a column's key.
  explicit Reader(const PlanNode& plan, std::vector<SharedSource> sources = {},
                  std::span<const std::string> features = {});

  std::span<const Branch> branches() const { return branches_; }
  const Source& source(size_t branch = 0) const { return *branches_[branch].source; }
  // In the order in which they must run, which is not always that of their outputs.
  std::span<const Entry> columns() const { return columns_; }
  // One for each of columns().
  std::span<const ColumnLabel> labels() const { return labels_; }
  // Whether any store is a list of URLs.
  bool has_url_lists() const { return has_url_lists_; }
  const Order& order() const { return *order_; }
  // Whether the plan has an order, in place of each row once.
  bool has_order() const { return has_order_; }

  // The rows of each source, and the positions in an epoch. Both may scan the files.
  uint64_t source_rows(const Poll& poll) const;
  uint64_t epoch_rows(const Poll& poll) const { return order_->size(source_rows(poll)); }

  // Each of these applies Source's or RecordStore's method of that name to all of them.
  bool counted() const;
  bool indexed() const;
  void build_index(const Poll& poll) const;
  void expect_unchanged(const Poll& poll) const;
  std::vector<std::string> take_warnings() const;
  // RequiredKeys::expect_found() for every store.
  void expect_keys_found(const Poll& poll) const;

  // Each of these is Column's method of that name, summed or combined over all columns.
  size_t outputs() const { return outputs_; }
  size_t row_bytes() const { return row_bytes_; }
  bool needs_row_numbers() const { return needs_row_numbers_; }
  bool needs_first_row() const { return needs_first_row_; }

  // Both go by the sizes that the plan alone decides, which the data can only add to.
  uint64_t most_rows_that_fit() const;
  // Throws an OutOfMemory, which names the largest feature, if the rows cannot fit in one batch.
  void expect_batch_fits(uint64_t rows) const;

 private:
  void add_column(const PlanNode& plan, std::span<WantedKeys> keys, std::string feature);
  // Lets columns that share outputs check that they agree on their types and shapes, and
  // notes the size of a row in each.
  void begin_empty_batch();

  std::vector<Branch> branches_;
  std::vector<Entry> columns_;
  std::vector<ColumnLabel> labels_;
  std::vector<double> least_row_bytes_;  // For each column.
  std::unique_ptr<const Order> order_;
  bool has_order_;
  // These caches keep the work for each batch from growing with the number of stores.
  std::vector<const RecordStore*> stores_that_warn_;
  bool has_url_lists_ = false;
  mutable std::atomic<bool> keys_found_{false};
  size_t outputs_ = 0;
  size_t row_bytes_ = 0;
  bool needs_row_numbers_ = false;
  bool needs_first_row_ = false;
};

}  // namespace fastread
