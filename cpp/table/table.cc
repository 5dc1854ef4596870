#include "table/table.h"

#include <algorithm>

#include "base/error.h"
#include "base/fork.h"
#include "io/mapping.h"

namespace fastread {
namespace {

// Guarded by global_mutex(), and never destroyed: other threads may still look here at exit.
std::map<std::string, std::weak_ptr<const Table>, std::less<>>& published_tables() {
  static auto* const tables = new std::map<std::string, std::weak_ptr<const Table>, std::less<>>();
  return *tables;
}

bool has_lost_pages(const Level& level, size_t first_loss) {
  const auto lost = [&](Bytes memory) { return BorrowedReads::lost_since(first_loss, memory); };
  const Bytes valid(level.valid,
                    level.valid != nullptr ? ceil_div(level.offset + level.length, 8) : 0);
  return lost(valid) || lost(level.data) || lost(level.more) ||
         std::ranges::any_of(level.buffers, lost);
}

}  // namespace

Table::Table() : earlier_losses_(BorrowedReads::losses()), checked_losses_(earlier_losses_) {
  BorrowedReads::enable();
}

Table::~Table() {
  if (name_.empty()) return;
  const std::scoped_lock lock(global_mutex());
  published_tables().erase(name_);
}

const StoredColumn& Table::add(StoredColumn column) {
  if (column.starts) {
    const uint64_t rows = column.starts->back();
    if (stored_rows_.has_value() && rows != *stored_rows_) {
      throw std::invalid_argument(concat("the column ", quote(column.name), " has ", rows,
                                         " rows, but the columns before it have ", *stored_rows_,
                                         "; give columns of one length"));
    }
    stored_rows_ = rows;
  }
  StoredColumn*& named = by_name_[column.name];
  if (named == nullptr) return *(named = &columns_.emplace_back(std::move(column)));
  named->problem = "is the name of several columns; rename all but one";
  named->is_struct = false;
  return *named;
}

void Table::pick(std::vector<uint64_t> picks) {
  if (!picks.empty() && std::ranges::max(picks) >= stored_rows_.value_or(0))
    throw std::invalid_argument("the dataset's indices point past its rows; load it again");
  picks_ = std::move(picks);
}

const StoredColumn* Table::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

bool Table::torn() const {
  const size_t losses = BorrowedReads::losses();
  if (losses != checked_losses_ && !torn_) {
    for (const StoredColumn& column : columns_) {
      for (const Level& level : column.levels) {
        if (has_lost_pages(level, earlier_losses_)) torn_ = true;
      }
    }
    checked_losses_ = losses;
  }
  return torn_;
}

void Table::publish(const std::shared_ptr<Table>& table, std::string name) {
  const std::scoped_lock lock(global_mutex());
  published_tables()[name] = table;
  table->name_ = std::move(name);
}

std::shared_ptr<const Table> Table::published(std::string_view name) {
  const std::scoped_lock lock(global_mutex());
  const auto found = published_tables().find(name);
  return found != published_tables().end() ? found->second.lock() : nullptr;
}

}  // namespace fastread
