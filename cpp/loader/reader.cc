#include "loader/reader.h"

#include <numeric>

#include "loader/options.h"
#include "source/file_list.h"
#include "source/record_source.h"

namespace fastread {
namespace {

std::string name_in_plan(const PlanNode& column) {
  const std::vector<std::string_view> key = column.texts("key");
  return key.empty() || key[0].empty() ? concat("the ", column.text("kind"), " feature")
                                       : quote(key[0]);
}

}  // namespace

Reader::Reader(const PlanNode& plan, std::vector<SharedSource> sources,
               std::span<const std::string> features)
    : order_(plan.has("order") ? make_order(plan.node("order")) : each_row_once()),
      has_order_(plan.has("order")) {
  expect_top_fields(plan);
  if (sources.empty()) sources = make_sources(plan);
  std::vector<WantedKeys> keys;
  for (const SharedSource& source : sources) {
    // A zip or an order needs random access, which records have for sure only through a view.
    if ((sources.size() > 1 || plan.has("order")) && as_record_source(*source) != nullptr)
      throw_bad_plan("source");
    keys.emplace_back(source->stores().size());
  }

  for (const PlanNode& node : plan.nodes("columns"))
    add_column(node, keys,
               columns_.size() < features.size() ? features[columns_.size()] : name_in_plan(node));
  if (columns_.empty()) throw_bad_plan("columns");
  std::ranges::sort(columns_, {}, [](const Entry& entry) {
    return std::pair(entry.column->follows_image(), entry.first_output);
  });
  for (Entry& entry : columns_) labels_.push_back({entry.feature, entry.column->memory_cure()});
  begin_empty_batch();

  branches_.reserve(sources.size());  // Each RequiredKeys refers to its branch's keys.
  for (size_t i = 0; i < sources.size(); ++i) {
    Branch& branch =
        branches_.emplace_back(Branch{sources[i], sources[i]->stores(), keys[i].key_set(), {}});
    for (size_t store = 0; store < branch.stores.size(); ++store) {
      branch.required.push_back(std::make_unique<RequiredKeys>(*branch.stores[store], branch.keys,
                                                               keys[i].demands(store)));
      if (branch.stores[store]->may_warn()) stores_that_warn_.push_back(branch.stores[store]);
      has_url_lists_ |= as_url_list(*branch.stores[store]) != nullptr;
    }
  }
}

void Reader::add_column(const PlanNode& plan, std::span<WantedKeys> keys, std::string feature) {
  const size_t branch = plan.optional_count("branch").value_or(0);
  if (branch >= keys.size()) throw_bad_plan("branch");
  std::unique_ptr<Column> column = make_column(plan, keys[branch]);
  const size_t outputs = column->outputs();
  row_bytes_ += column->row_bytes();
  needs_row_numbers_ |= column->needs_row_numbers();
  needs_first_row_ |= column->needs_first_row();
  columns_.push_back({std::move(column), branch, outputs_, outputs, std::move(feature)});
  outputs_ += outputs;
}

void Reader::begin_empty_batch() {
  const auto pool = std::make_shared<BufferPool>();
  StringArena strings;
  BatchMemory memory;
  memory.begin(labels_, 0);
  ColumnContext context{{*pool, memory}, strings};
  for (const Entry& entry : columns_) {
    std::vector<Tensor> outputs(entry.outputs);
    entry.column->begin(outputs, 0, {}, context);
    double bytes = 0;
    for (const Tensor& output : outputs) bytes += output.buffer ? output.shape_bytes(1) : 0;
    least_row_bytes_.push_back(std::max(bytes, static_cast<double>(entry.column->row_bytes())));
  }
}

uint64_t Reader::most_rows_that_fit() const {
  const double bytes = std::reduce(least_row_bytes_.begin(), least_row_bytes_.end());
  return bytes < 1 ? UINT64_MAX
                   : static_cast<uint64_t>(static_cast<double>(most_batch_bytes()) / bytes);
}

void Reader::expect_batch_fits(uint64_t rows) const {
  if (rows <= most_rows_that_fit()) return;
  BatchMemory memory;
  memory.begin(labels_, rows);
  for (size_t column = 0; column < labels_.size(); ++column)
    memory.add(column, static_cast<double>(rows) * least_row_bytes_[column]);
  memory.refuse();
}

uint64_t Reader::source_rows(const Poll& poll) const {
  const uint64_t rows = source().rows(poll);
  for (const Branch& branch : branches().subspan(1)) {
    if (branch.source->rows(poll) != rows) throw_bad_plan("rows");
  }
  return rows;
}

bool Reader::counted() const {
  return std::ranges::all_of(branches_, &Source::counted, &Branch::source);
}

bool Reader::indexed() const {
  return std::ranges::all_of(branches_, &Source::indexed, &Branch::source);
}

void Reader::build_index(const Poll& poll) const {
  for (const Branch& branch : branches_) branch.source->build_index(poll);
}

void Reader::expect_unchanged(const Poll& poll) const {
  for (const Branch& branch : branches_) {
    for (const RecordStore* store : branch.stores) store->expect_unchanged(poll);
  }
}

std::vector<std::string> Reader::take_warnings() const {
  std::vector<std::string> warnings;
  for (const RecordStore* store : stores_that_warn_)
    std::ranges::move(store->take_warnings(), std::back_inserter(warnings));
  return warnings;
}

void Reader::expect_keys_found(const Poll& poll) const {
  if (keys_found_) return;
  for (const Branch& branch : branches_) {
    for (const auto& required : branch.required) required->expect_found(poll);
  }
  keys_found_ = true;
}

}  // namespace fastread
