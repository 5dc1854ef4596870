#include "table/arrow_columns.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "io/mapping.h"
#include "table/arrow_type.h"
#include "table/entries.h"

namespace fastread {
namespace {

// No memory holds more, and so no product of two checked numbers below can overflow unnoticed.
constexpr uint64_t kMostArrowEntries = uint64_t{1} << 47;

void expect_sound(bool sound) {
  if (!sound) throw Fault("has malformed Arrow arrays; make the table again");
}

uint64_t checked_count(int64_t count) {
  expect_sound(count >= 0 && std::cmp_less_equal(count, kMostArrowEntries));
  return static_cast<uint64_t>(count);
}

Bytes buffer_of(const ArrowArray& array, int64_t number, uint64_t count, uint64_t width) {
  expect_sound(number < array.n_buffers && array.buffers != nullptr);
  expect_sound(width == 0 || count <= kMostArrowEntries / width);
  expect_sound(array.buffers[number] != nullptr || count * width == 0);
  return {static_cast<const uint8_t*>(array.buffers[number]), count * width};
}

const ArrowArray& child_of(const ArrowArray& array, size_t number) {
  expect_sound(std::cmp_less(number, array.n_children) && array.children != nullptr &&
               array.children[number] != nullptr);
  return *array.children[number];
}

// A step from a type to one of its children.
struct Descent {
  const ArrowType* type;
  size_t child;
};

class ArrowImport {
 public:
  ArrowImport(Table& table, std::span<const ArrowArray* const> chunks, bool batches)
      : table_(table),
        batches_(batches),
        views_(table.keep(std::make_shared<std::deque<std::vector<Bytes>>>())) {
    auto starts = std::make_shared<StoredColumn::Starts>(1);
    for (const ArrowArray* chunk : chunks) {
      if (checked_count(chunk->length) == 0) continue;
      chunks_.push_back(chunk);
      starts->push_back(checked_count(static_cast<int64_t>(starts->back()) + chunk->length));
    }
    starts_ = std::move(starts);
  }

  // Adds the columns at and under `type`, and returns the one that has `name` itself.
  // NOLINTNEXTLINE(misc-no-recursion): kMostLevels bounds it.
  const StoredColumn* add(const ArrowType& type, const std::string& name) {
    if (!type.problem.empty())
      return &table_.add({.name = name, .problem = type.problem, .starts = starts_});
    if (type.level.is_leaf()) return &table_.add(leaf_column(type, name));
    const bool is_struct = type.level.kind == Level::Kind::kStruct;
    const bool is_root = batches_ && path_.empty();
    std::map<std::string_view, const StoredColumn*> fields;
    for (size_t child = 0; child < type.children.size(); ++child) {
      const ArrowType& inner = type.children[child];
      path_.push_back({&type, child});
      fields[inner.name] = add(inner, !is_struct ? name
                                      : is_root  ? inner.name
                                                 : name + '/' + inner.name);
      path_.pop_back();
    }
    if (is_root) return nullptr;
    return is_struct ? &table_.add(struct_column(type, name, fields)) : fields.begin()->second;
  }

 private:
  StoredColumn struct_column(const ArrowType& type, const std::string& name,
                             std::map<std::string_view, const StoredColumn*>& fields) const {
    StoredColumn column{.name = name, .is_struct = true, .starts = starts_};
    const StoredColumn* bytes = fields["bytes"];
    const StoredColumn* path = fields["path"];
    const auto holds_strings = [&](const StoredColumn* field) {
      return field != nullptr && field->problem.empty() && !field->is_struct &&
             field->dtype == DType::kBytes && field->shape == shape_here();
    };
    if (holds_strings(bytes) && holds_strings(path)) {
      column.shape = bytes->shape;
      column.bytes = bytes;
      column.path = path;
    } else {
      const std::string field = type.children.empty() ? "" : type.children[0].name;
      column.problem =
          concat("is a struct; name one of its fields, as in ", quote(name + '/' + field));
    }
    return column;
  }

  // The dimensions of the lists that lead to the current type.
  std::vector<int64_t> shape_here() const {
    std::vector<int64_t> shape;
    std::span<const int64_t> declared;
    for (const auto [type, child] : path_) {
      if (!type->level.is_list()) continue;
      const bool fixed = type->level.kind == Level::Kind::kFixedList;
      if (is_tensor(*type)) {
        shape.insert(shape.end(), type->shape.begin(), type->shape.end());
        continue;
      }
      if (!type->shape.empty()) declared = type->shape;
      shape.push_back(fixed              ? static_cast<int64_t>(type->level.width)
                      : declared.empty() ? -1
                                         : std::max<int64_t>(declared[0], -1));
      if (!declared.empty()) declared = declared.subspan(1);
    }
    return shape;
  }

  static bool is_tensor(const ArrowType& type) {
    return type.level.kind == Level::Kind::kFixedList && !type.shape.empty();
  }

  StoredColumn leaf_column(const ArrowType& leaf, const std::string& name) {
    StoredColumn column{.name = name, .shape = shape_here(), .starts = starts_};
    if (leaf.level.kind <= Level::Kind::kBits) column.dtype = leaf.level.dtype;
    try {
      for (const ArrowArray* chunk : chunks_) add_chunk(leaf, *chunk, column.levels);
      column.depth = chunks_.empty() ? 0 : column.levels.size() / chunks_.size();
      expect_sound(column.depth <= 2 * kMostLevels);
    } catch (const Fault& fault) {
      column.problem = fault.what();
      column.levels.clear();
    }
    column.levels.shrink_to_fit();
    return column;
  }

  void add_chunk(const ArrowType& leaf, const ArrowArray& chunk, std::vector<Level>& levels) {
    const ArrowArray* array = &chunk;
    const size_t top = levels.size();
    for (const auto [type, child] : path_) {
      const Level level = level_of(*type, *array);
      is_tensor(*type) ? add_tensor(level, type->shape, levels) : levels.push_back(level);
      const bool is_dictionary = level.kind == Level::Kind::kDictionary;
      array = is_dictionary ? array->dictionary
                            : &child_of(*array, level.kind == Level::Kind::kRuns ? 1 : child);
      expect_sound(array != nullptr);
    }
    levels.push_back(level_of(leaf, *array));
    // A batch's own level is nearly always idle, and would cost each read a step. A chunk that
    // needs it is refused.
    if (!batches_) return;
    const Level batch = levels[top];
    levels.erase(levels.begin() + static_cast<ptrdiff_t>(top));
    expect_sound(batch.offset + batch.length <= levels[top].length);
    if (batch.valid != nullptr && chunk.null_count > 0)
      throw Fault(
          "lies in rows that are null as a whole; give the array a name, as in {'rows': array}");
    levels[top].offset += batch.offset;
    levels[top].length = batch.length;
  }

  // A tensor is one flat list, which becomes a level for each dimension.
  static void add_tensor(Level level, std::span<const int64_t> shape, std::vector<Level>& levels) {
    for (const int64_t dim : shape) {
      level.width = static_cast<uint64_t>(dim);
      levels.push_back(level);
      level = {.kind = Level::Kind::kFixedList,
               .length = (level.offset + level.length) * level.width};
    }
  }

  Level level_of(const ArrowType& type, const ArrowArray& array) {
    Level level = type.level;
    level.length = checked_count(array.length);
    level.offset = checked_count(array.offset);
    if (level.length == 0 || level.kind == Level::Kind::kNulls) return level;
    const uint64_t count = level.offset + level.length;
    if (level.kind == Level::Kind::kRuns) {
      const ArrowArray& ends = child_of(array, 0);
      const uint64_t skipped = checked_count(ends.offset);
      level.data = buffer_of(ends, 1, skipped + checked_count(ends.length), size_of(level.dtype))
                       .subspan(skipped * size_of(level.dtype));
      return level;
    }
    if (array.null_count != 0) level.valid = buffer_of(array, 0, 0, 0).data();
    switch (level.kind) {
      case Level::Kind::kStruct:
        break;
      case Level::Kind::kFixedList:
        expect_sound(level.width == 0 || count <= kMostArrowEntries / level.width);
        break;
      case Level::Kind::kListView:
        level.data = buffer_of(array, 1, count, size_of(level.dtype));
        level.more = buffer_of(array, 2, count, size_of(level.dtype));
        break;
      case Level::Kind::kList:
      case Level::Kind::kStrings:
        level.data = buffer_of(array, 1, count + 1, size_of(level.dtype));
        if (level.is_leaf())
          level.more = buffer_of(array, 2, integer_at(level.data, level.dtype, count), 1);
        break;
      case Level::Kind::kBits:
        level.data = buffer_of(array, 1, ceil_div(count, 8), 1);
        break;
      case Level::Kind::kViews:
        level.data = buffer_of(array, 1, count, 16);
        level.buffers = view_buffers(array);
        break;
      default:
        level.data = buffer_of(array, 1, count, level.width);
    }
    return level;
  }

  // The buffers of strings lie between that of the views, and a last one that has their sizes.
  std::span<const Bytes> view_buffers(const ArrowArray& array) {
    const uint64_t count = checked_count(array.n_buffers - 3);
    const Bytes sizes = buffer_of(array, array.n_buffers - 1, count, sizeof(int64_t));
    std::vector<Bytes>& buffers = views_.emplace_back();
    for (uint64_t i = 0; i < count; ++i)
      buffers.push_back(
          buffer_of(array, static_cast<int64_t>(2 + i), integer_at(sizes, DType::kInt64, i), 1));
    return buffers;
  }

  Table& table_;
  bool batches_;
  std::deque<std::vector<Bytes>>& views_;
  std::vector<const ArrowArray*> chunks_;  // Those that have rows.
  std::shared_ptr<const StoredColumn::Starts> starts_;
  std::vector<Descent> path_;  // From the root to the current type.
};

}  // namespace

void add_arrow_columns(Table& table, const ArrowSchema& schema,
                       std::span<const ArrowArray* const> chunks,
                       const std::optional<std::string>& name) {
  const ArrowType type = arrow_type(schema);
  if (!name && type.level.kind != Level::Kind::kStruct)
    throw std::invalid_argument("the data is one column; give it a name, as in {'x': data}");
  try {
    const BorrowedReads guard;
    ArrowImport(table, chunks, !name).add(type, name.value_or(""));
  } catch (const Fault& fault) {
    throw std::invalid_argument(concat("the data ", fault.what()));
  }
}

}  // namespace fastread
