// Arrow arrays of any type, whose lengths, offsets and buffers hold anything. Each buffer is just
// as long as its array says, which is all that Arrow's C interface promises.
#include <algorithm>
#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "kernels/kernels.h"
#include "support.h"
#include "table/arrow_columns.h"
#include "table/cell_reader.h"
#include "table/samples.h"

namespace fastread {
namespace {

struct Shape {
  const char* format;
  int children;
  size_t width;  // Of an entry of the second buffer.
};

constexpr auto kShapes = std::to_array<Shape>({
    {"n", 0, 0},    {"b", 0, 1},  {"c", 0, 1},   {"S", 0, 2},   {"i", 0, 4},   {"L", 0, 8},
    {"g", 0, 8},    {"u", 0, 4},  {"Z", 0, 8},   {"vu", 0, 16}, {"w:3", 0, 3}, {"d:9,2", 0, 16},
    {"+l", 1, 4},   {"+L", 1, 8}, {"+vl", 1, 4}, {"+vL", 1, 8}, {"+m", 1, 4},  {"+w:2", 1, 0},
    {"+w:0", 1, 0}, {"+s", 2, 0}, {"+r", 2, 0},
});

class Maker {
 public:
  explicit Maker(Bytes input) : input_(input) {}

  struct Node {
    ArrowSchema schema{};
    ArrowArray array{};
    std::array<ArrowSchema*, 2> schemas{};
    std::array<ArrowArray*, 2> arrays{};
    std::array<const void*, 4> buffers{};
  };

  Node& node(const char* name, int depth) {
    Node& made = nodes_.emplace_back();
    const Shape shape = kShapes[next() % (depth == 0 ? 12 : kShapes.size())];
    const std::string_view format = shape.format;
    const size_t offset = next() % 4;
    const size_t count = offset + next() % 12;
    made.schema = {shape.format, name, nullptr, 0, shape.children, made.schemas.data(), {}, {}, {}};
    made.array = {static_cast<int64_t>(count - offset),
                  next() % 3 - 1,
                  static_cast<int64_t>(offset),
                  4 - (format != "vu"),
                  shape.children,
                  made.buffers.data(),
                  made.arrays.data(),
                  {},
                  {},
                  {}};
    made.buffers[0] = next() % 2 == 0 ? nullptr : numbers(ceil_div(count, 8), 1, 256).data();
    const bool has_offsets =
        format == "u" || format == "Z" || format == "+l" || format == "+L" || format == "+m";
    const size_t width = format == "vu" ? 4 : shape.width;
    const MutableBytes data = numbers((count + has_offsets) * (format == "vu" ? 4 : 1), width, 16);
    made.buffers[1] = data.data();
    made.buffers[2] = numbers(count, width, 4).data();
    if (format == "u" || format == "Z" || format == "vu") {
      const MutableBytes text = numbers(next() % 32, 1, 256);
      const MutableBytes size = format == "vu" ? numbers(1, 8, 1) : data.last(width);
      std::ranges::fill(size, 0);
      size[0] = static_cast<uint8_t>(text.size());
      made.buffers[2] = text.data();
      made.buffers[3] = size.data();
    }
    for (size_t child = 0; child < static_cast<size_t>(shape.children); ++child) {
      Node& inner = node(child == 0 ? "bytes" : "other", depth - 1);
      made.schemas[child] = &inner.schema;
      made.arrays[child] = &inner.array;
    }
    if (depth != 0 && shape.children == 0 && next() % 4 == 0) {
      Node& values = node("", depth - 1);
      made.schema.dictionary = &values.schema;
      made.array.dictionary = &values.array;
    }
    return made;
  }

 private:
  uint8_t next() { return input_.empty() ? 0 : std::exchange(input_, input_.subspan(1))[0]; }

  // Most are below `limit`, and the others negative.
  MutableBytes numbers(size_t count, size_t width, size_t limit) {
    std::vector<uint8_t>& buffer = buffers_.emplace_back(count * width);
    for (size_t at = 0; at < buffer.size(); at += width) {
      const uint8_t byte = next();
      std::fill_n(&buffer[at], width, byte > 250 ? 255 : 0);
      buffer[at] = static_cast<uint8_t>(byte % limit);
    }
    return buffer;
  }

  Bytes input_;
  std::deque<Node> nodes_;
  std::deque<std::vector<uint8_t>> buffers_;
};

void touch(Value value) {
  const auto read = [](Bytes run) { kernels().crc32c(std::vector(run.begin(), run.end())); };
  value.kind() == ValueKind::kBytes ? value.for_each_run(read) : read(value.flat().bytes());
  const ShapedValue* shaped = value.shaped();
  check(shaped == nullptr || shaped->nulls.empty() || shaped->nulls.back() < count_values(value));
}

}  // namespace

void fuzz(Bytes input) {
  Maker maker(input);
  const Maker::Node& root = maker.node("", 4);
  const std::array chunks{&root.array, &root.array};
  Table table;
  const bool as_batch = std::string_view(root.schema.format) == "+s" && input.size() % 2 == 0;
  add_arrow_columns(table, root.schema, chunks,
                    as_batch ? std::nullopt : std::optional<std::string>("x"));
  table_row_bytes(table);
  CellReader cells;
  for (const StoredColumn& column : table.columns()) {
    for (uint64_t row = 0; column.problem.empty() && row < table.rows(); ++row, cells.release()) {
      try {
        cells.sequence(cells.entry_of(column, row)).for_each_step(touch);
        touch(cells.value(cells.entry_of(column, row)));
      } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): a bad row.
      }
    }
  }
}

}  // namespace fastread
