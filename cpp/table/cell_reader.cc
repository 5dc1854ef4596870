#include "table/cell_reader.h"

#include <algorithm>
#include <utility>

#include "io/file.h"
#include "table/entries.h"

namespace fastread {
namespace {

// Views, dictionaries and broadcasts can make a row far larger than its table. So gathering one
// value may cost only this many bytes, of which each list counts as kListCost.
constexpr uint64_t kMostGathered = uint64_t{1} << 30;
constexpr uint64_t kListCost = 16;
constexpr int64_t kUnseen = -2;

// Follows structs, dictionaries and runs down to a list or a leaf. False at a null.
bool descend(Entry& entry) {
  for (;; ++entry.level) {
    if (is_null(*entry.level, entry.index)) return false;
    if (entry.level->is_list() || entry.level->is_leaf()) return true;
    entry.index = children_of(entry.level, entry.index).begin;
  }
}

// The leaf's entries [begin, end) as they lie in the table. Empty if they must be gathered.
Bytes numbers_in_place(const Level& leaf, uint64_t begin, uint64_t end) {
  if (leaf.kind != Level::Kind::kNumbers || leaf.swapped || begin == end) return {};
  if (!leaf.axes.empty() && end - begin > 1) {
    const StridedAxis last = leaf.axes.back();
    if (std::cmp_not_equal(last.stride, leaf.width) ||
        begin % last.size + (end - begin) > last.size)
      return {};
  }
  return {address_of(leaf, begin), (end - begin) * leaf.width};
}

template <typename Word>
void gather_words(const Level& leaf, uint64_t begin, uint64_t end, uint8_t* out) {
  const StridedAxis last = leaf.axes.empty() ? StridedAxis{end, sizeof(Word)} : leaf.axes.back();
  while (begin < end) {
    const uint8_t* const from = address_of(leaf, begin);
    const uint64_t count = std::min(end - begin, last.size - begin % last.size);
    for (uint64_t i = 0; i < count; ++i, out += sizeof(Word)) {
      store(out, load<Word>(from + static_cast<int64_t>(i) * last.stride));
      if (leaf.swapped) std::reverse(out, out + sizeof(Word));
    }
    begin += count;
  }
}

// Writes at most as many bytes as `codes` has, and returns their number.
size_t write_utf8(Bytes codes, bool swapped, std::span<char> out) {
  size_t size = 0;
  size_t unpadded = 0;
  for (size_t at = 0; at + 4 <= codes.size(); at += 4) {
    const auto stored = load<uint32_t>(&codes[at]);
    const uint32_t code = swapped ? __builtin_bswap32(stored) : stored;
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
      throw Fault("has a character that UTF-8 cannot hold; store the column as bytes");
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    out[size++] = static_cast<char>((more == 0 ? 0 : 0xff80U >> more) | code >> 6 * more);
    for (int shift = 6 * (more - 1); shift >= 0; shift -= 6)
      out[size++] = static_cast<char>(0x80 | (code >> shift & 0x3f));
    if (code != 0) unpadded = size;
  }
  return unpadded;
}

}  // namespace

class CellReader::Steps final : public StepList {
 public:
  Steps(CellReader& reader, Entry first, size_t count)
      : reader_(reader), first_(first), count_(count) {}

  size_t size() const override { return count_; }
  Value value(size_t step) const override { return reader_.value(at(step)); }
  Value sequence(size_t step) const override { return reader_.sequence(at(step)); }

 private:
  Entry at(size_t step) const { return {first_.column, first_.level, first_.index + step}; }

  CellReader& reader_;
  Entry first_;
  size_t count_;
};

Entry CellReader::entry_of(const StoredColumn& column, uint64_t row) {
  const StoredColumn::Starts& starts = *column.starts;
  if (&starts != starts_ || row < starts[chunk_] || row >= starts[chunk_ + 1]) {
    starts_ = &starts;
    chunk_ = static_cast<size_t>(std::ranges::upper_bound(starts, row) - starts.begin()) - 1;
  }
  const StoredColumn& data = column.bytes != nullptr ? *column.bytes : column;
  return {&column, &data.levels[chunk_ * data.depth], row - starts[chunk_]};
}

Value CellReader::value(Entry entry) {
  try {
    return entry.column->bytes != nullptr ? with_files(entry) : gather(entry);
  } catch (const Fault& fault) {
    throw fault.under(entry.column->name);
  }
}

Value CellReader::sequence(Entry entry) {
  try {
    if (!descend(entry)) return Value::null();
    if (entry.level->is_leaf())
      return Value::refused("has no list to take steps from; read it with no Sequence or frames=");
    const EntryRange steps = children_of(entry.level, entry.index);
    spent_ = 0;
    spend(steps.end - steps.begin, 1);
    const Entry first{entry.column, entry.level + 1, steps.begin};
    return Value::of_steps(*new (take<Steps>(1).data())
                               Steps(*this, first, steps.end - steps.begin));
  } catch (const Fault& fault) {
    throw fault.under(entry.column->name);
  }
}

Value CellReader::gather(Entry entry) {
  if (!descend(entry)) return Value::null();
  const Level& level = *entry.level;
  dtype_ = entry.column->dtype;
  spent_ = 0;
  // Nearly all values are a scalar or one list of numbers, and need no more than this.
  if (dtype_ == DType::kBytes && level.is_leaf())
    return {ValueKind::kBytes, Value::Form::kRun, as_bytes(string_at(level, entry.index))};
  const Level& inner = level.is_leaf() ? level : entry.level[1];
  if (inner.kind == Level::Kind::kNumbers && (&inner == &level || !may_have_nulls(inner))) {
    const EntryRange items = &inner == &level ? EntryRange{entry.index, entry.index + 1}
                                              : children_of(&level, entry.index);
    const Bytes numbers = numbers_in_place(inner, items.begin, items.end);
    if (!numbers.empty()) return Value::of_numbers(dtype_, numbers);
  }

  in_place_ = {};
  numbers_.clear();
  strings_.clear();
  nulls_.clear();
  dims_.clear();
  items_ = 0;
  has_null_lists_ = false;
  for (const Level* each = &level; !each->is_leaf(); ++each) {
    if (each->is_list()) dims_.push_back(kUnseen);
  }
  add_valid(&level, entry.index, entry.index + 1, 0);
  const Value items =
      dtype_ == DType::kBytes
          ? Value::of_strings(kept(strings_))
          : Value::of_numbers(dtype_, numbers_.empty() ? in_place_ : kept(numbers_));
  if (dims_.size() < 2 && nulls_.empty()) return items;
  std::ranges::replace(dims_, kUnseen, 0);
  return Value::of_shaped(*new (take<ShapedValue>(1).data())
                              ShapedValue{items, kept(dims_), kept(nulls_), has_null_lists_});
}

// NOLINTBEGIN(misc-no-recursion): kMostLevels bounds it.
void CellReader::add(const Level* level, uint64_t begin, uint64_t end, size_t depth) {
  if (!may_have_nulls(*level)) return add_valid(level, begin, end, depth);
  spend(end - begin, 1);
  while (begin < end) {
    const bool null = is_null(*level, begin);
    uint64_t stop = level->kind == Level::Kind::kNulls ? end : begin + 1;
    while (stop < end && is_null(*level, stop) == null) ++stop;
    null ? add_nulls(level, stop - begin, depth) : add_valid(level, begin, stop, depth);
    begin = stop;
  }
}

void CellReader::add_valid(const Level* level, uint64_t begin, uint64_t end, size_t depth) {
  if (begin == end) return;
  if (level->is_list()) return add_lists(level, begin, end, depth);
  if (level->kind == Level::Kind::kStruct)
    return add(level + 1, children_of(level, begin).begin, children_of(level, end - 1).end, depth);
  if (level->is_leaf() && dtype_ != DType::kBytes) return add_numbers(*level, begin, end);
  spend(end - begin, kListCost);
  for (; begin < end; ++begin) {
    if (level->is_leaf()) {
      strings_.push_back(string_at(*level, begin));
      ++items_;
    } else {
      const EntryRange child = children_of(level, begin);
      add(level + 1, child.begin, child.end, depth);
    }
  }
}

void CellReader::add_lists(const Level* level, uint64_t begin, uint64_t end, size_t depth) {
  // The items of lists that follow each other are added together.
  EntryRange run = children_of(level, begin);
  note_length(depth, static_cast<int64_t>(run.end - run.begin));
  if (level->kind == Level::Kind::kFixedList)
    return add(level + 1, run.begin, children_of(level, end - 1).end, depth + 1);
  spend(end - begin, kListCost);
  while (++begin < end) {
    const EntryRange list = children_of(level, begin);
    note_length(depth, static_cast<int64_t>(list.end - list.begin));
    if (list.begin != run.end)
      add(level + 1, std::exchange(run.begin, list.begin), run.end, depth + 1);
    run.end = list.end;
  }
  add(level + 1, run.begin, run.end, depth + 1);
}
// NOLINTEND(misc-no-recursion)

void CellReader::add_nulls(const Level* level, uint64_t count, size_t depth) {
  for (; !level->is_leaf(); ++level) {
    if (!level->is_list()) continue;
    if (level->kind != Level::Kind::kFixedList) {
      has_null_lists_ = true;
      return;
    }
    note_length(depth++, static_cast<int64_t>(level->width));
    spend(count, level->width);
    count *= level->width;
  }
  spend(count, kListCost);
  if (dtype_ == DType::kBytes)
    strings_.resize(strings_.size() + count);
  else
    extend(count, size_of(dtype_));
  for (; count != 0; --count) nulls_.push_back(items_++);
}

void CellReader::add_numbers(const Level& leaf, uint64_t begin, uint64_t end) {
  if (items_ == 0) in_place_ = numbers_in_place(leaf, begin, end);
  const bool is_in_place = items_ == 0 && !in_place_.empty();
  items_ += end - begin;
  if (is_in_place) return;
  uint8_t* out = extend(end - begin, size_of(dtype_));
  if (leaf.kind == Level::Kind::kBits) {
    for (; begin < end; ++begin) *out++ = bit_at(leaf.data.data(), leaf.offset + begin) ? 1 : 0;
    return;
  }
  with_integer_of_size(leaf.width,
                       [&]<typename Word>(Word) { gather_words<Word>(leaf, begin, end, out); });
}

void CellReader::note_length(size_t depth, int64_t length) {
  dims_[depth] = dims_[depth] == kUnseen || dims_[depth] == length ? length : ShapedValue::kUneven;
}

uint8_t* CellReader::extend(uint64_t count, size_t size) {
  spend(in_place_.size(), 1);
  spend(count, size);
  numbers_.insert(numbers_.end(), in_place_.begin(), in_place_.end());
  in_place_ = {};
  numbers_.resize(numbers_.size() + count * size);
  return numbers_.data() + numbers_.size() - count * size;
}

void CellReader::spend(uint64_t count, uint64_t bytes_each) {
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > kMostGathered - spent_)
    throw Fault("would take over 1 GiB to gather from its pieces; store it in smaller rows");
  spent_ += bytes;
}

std::string_view CellReader::string_at(const Level& leaf, uint64_t index) {
  const Bytes stored = stored_string(leaf, index);
  if (leaf.kind != Level::Kind::kUtf32) return as_text(stored);
  spend(stored.size(), 1);
  const std::span text = take<char>(stored.size());
  return {text.data(), write_utf8(stored, leaf.swapped, text)};
}

std::string_view CellReader::file_at(std::string_view path) {
  if (path.find("://") != std::string_view::npos) {
    throw Fault(concat("has no bytes, and its path is a URL, ", quote(path),
                       "; embed the files in the table, or read the paths with fr.files"));
  }
  try {
    const File file{std::string(path)};
    const std::span content = take<uint8_t>(file.stamp().size);
    file.read(0, content);
    return as_text(content);
  } catch (const Fault& fault) {
    throw Fault(concat("has no bytes, and names the file ", quote(path), ": ", fault.what()));
  }
}

// The chains of the two fields are alike down to their struct, so an entry is valid in both.
Value CellReader::with_files(Entry entry) {
  const StoredColumn& bytes = *entry.column->bytes;
  const StoredColumn& path = *entry.column->path;
  const Value stored = gather(entry);
  const ShapedValue* shaped = stored.shaped();
  if (stored.present() && (shaped == nullptr || shaped->nulls.empty())) return stored;
  const auto level = static_cast<size_t>(entry.level - bytes.levels.data());
  const Value paths = gather(
      {&path, &path.levels[level / bytes.depth * path.depth + level % bytes.depth], entry.index});
  if (!paths.present()) return stored;
  if (shaped == nullptr)
    return {ValueKind::kBytes, Value::Form::kRun, as_bytes(file_at(as_text(paths.bytes())))};

  const std::span names = paths.flat().strings();
  std::vector files(shaped->items.strings().begin(), shaped->items.strings().end());
  std::vector<size_t> nulls;
  for (const size_t null : shaped->nulls) {
    if (null < names.size() && !names[null].empty())
      files[null] = file_at(names[null]);
    else
      nulls.push_back(null);
  }
  return Value::of_shaped(*new (take<ShapedValue>(1).data()) ShapedValue{
      Value::of_strings(kept(files)), shaped->dims, kept(nulls), shaped->has_null_lists});
}

}  // namespace fastread
