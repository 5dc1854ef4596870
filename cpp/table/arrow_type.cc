#include "table/arrow_type.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "base/error.h"
#include "table/table.h"

namespace fastread {
namespace {

using Kind = Level::Kind;

struct KnownFormat {
  std::string_view prefix;
  Kind kind;
  DType dtype;
};

// Dates, times, timestamps and durations are read as the integers that store them.
constexpr auto kKnownFormats = std::to_array<KnownFormat>({
    {"n", Kind::kNulls, DType::kBytes},       {"b", Kind::kBits, DType::kBool},
    {"c", Kind::kNumbers, DType::kInt8},      {"C", Kind::kNumbers, DType::kUint8},
    {"s", Kind::kNumbers, DType::kInt16},     {"S", Kind::kNumbers, DType::kUint16},
    {"i", Kind::kNumbers, DType::kInt32},     {"I", Kind::kNumbers, DType::kUint32},
    {"l", Kind::kNumbers, DType::kInt64},     {"L", Kind::kNumbers, DType::kUint64},
    {"e", Kind::kNumbers, DType::kFloat16},   {"f", Kind::kNumbers, DType::kFloat32},
    {"g", Kind::kNumbers, DType::kFloat64},   {"tdD", Kind::kNumbers, DType::kInt32},
    {"tdm", Kind::kNumbers, DType::kInt64},   {"tts", Kind::kNumbers, DType::kInt32},
    {"ttm", Kind::kNumbers, DType::kInt32},   {"ttu", Kind::kNumbers, DType::kInt64},
    {"ttn", Kind::kNumbers, DType::kInt64},   {"ts", Kind::kNumbers, DType::kInt64},
    {"tD", Kind::kNumbers, DType::kInt64},    {"tiM", Kind::kNumbers, DType::kInt32},
    {"z", Kind::kStrings, DType::kInt32},     {"u", Kind::kStrings, DType::kInt32},
    {"Z", Kind::kStrings, DType::kInt64},     {"U", Kind::kStrings, DType::kInt64},
    {"vz", Kind::kViews, DType::kBytes},      {"vu", Kind::kViews, DType::kBytes},
    {"w:", Kind::kFixedBytes, DType::kBytes}, {"+w:", Kind::kFixedList, DType::kBytes},
    {"+l", Kind::kList, DType::kInt32},       {"+L", Kind::kList, DType::kInt64},
    {"+vl", Kind::kListView, DType::kInt32},  {"+vL", Kind::kListView, DType::kInt64},
    {"+m", Kind::kList, DType::kInt32},       {"+s", Kind::kStruct, DType::kBytes},
    {"+r", Kind::kRuns, DType::kBytes},
});

std::string_view text_at(const char* text) { return text != nullptr ? text : ""; }

std::optional<Level> level_of_format(std::string_view format) {
  const auto* known = std::ranges::find_if(kKnownFormats, [&](const KnownFormat& each) {
    const bool has_options = each.prefix.starts_with('t') || each.prefix.ends_with(':');
    return has_options ? format.starts_with(each.prefix) : format == each.prefix;
  });
  if (known == kKnownFormats.end()) return std::nullopt;
  Level level{.kind = known->kind, .dtype = known->dtype};
  if (level.kind == Kind::kNumbers) level.width = size_of(level.dtype);
  if (known->prefix.ends_with(':')) {
    uint32_t width = 0;
    const auto [end, error] =
        std::from_chars(format.begin() + known->prefix.size(), format.end(), width);
    if (error != std::errc() || end != format.end()) return std::nullopt;
    level.width = width;
  }
  return level;
}

std::string unknown_format(std::string_view format) {
  if (format.starts_with("d:")) return "holds decimals; cast the column to a float or integer type";
  if (format.starts_with("+u")) return "is a union; store each of its types in a column of its own";
  if (format.starts_with("ti")) return "holds intervals; cast the column to a duration";
  return concat("has the Arrow format ", quote(format), "; cast the column to numbers or strings");
}

std::string_view metadata_value(const ArrowSchema& schema, std::string_view wanted) {
  const auto* at = reinterpret_cast<const uint8_t*>(schema.metadata);
  const auto next_count = [&] {
    return static_cast<size_t>(std::max(load<int32_t>(std::exchange(at, at + 4)), 0));
  };
  const auto next_text = [&] {
    const size_t size = next_count();
    return as_text({std::exchange(at, at + size), size});
  };
  for (size_t pairs = at != nullptr ? next_count() : 0; pairs != 0; --pairs) {
    const std::string_view key = next_text();
    if (const std::string_view value = next_text(); key == wanted) return value;
  }
  return {};
}

// The numbers in the first JSON list after `marker`. Anything else in that list becomes -1.
std::vector<int64_t> list_after(std::string_view json, std::string_view marker) {
  const size_t found = json.find(marker);
  json = found == std::string_view::npos ? "" : json.substr(found + marker.size());
  json.remove_prefix(std::min(json.find_first_not_of(": "), json.size()));
  std::vector<int64_t> numbers;
  if (!json.starts_with('[')) return numbers;
  json = json.substr(0, json.find(']'));
  for (size_t at = json.find_first_not_of("[ "); at < json.size() && numbers.size() <= kMostLevels;
       at = json.find_first_not_of(", ", json.find(',', at))) {
    std::from_chars(json.begin() + at, json.end(), numbers.emplace_back(-1));
  }
  return numbers;
}

void read_extension(const ArrowSchema& schema, ArrowType& type) {
  const std::string_view name = metadata_value(schema, "ARROW:extension:name");
  const std::string_view options = metadata_value(schema, "ARROW:extension:metadata");
  if (name == "arrow.bool8" && type.level.dtype == DType::kInt8) type.level.dtype = DType::kBool;
  if (name.starts_with("datasets.") && name.ends_with("DExtensionType"))
    type.shape = list_after(options, "[");
  if (name != "arrow.fixed_shape_tensor" || type.level.kind != Kind::kFixedList) return;
  type.shape = list_after(options, R"("shape")");
  double elements = 1;
  for (const int64_t dim : type.shape) elements *= static_cast<double>(dim);
  if (elements != static_cast<double>(type.level.width) ||
      std::ranges::any_of(type.shape, [](int64_t dim) { return dim < 1; }))
    type.shape.clear();
  if (!std::ranges::is_sorted(list_after(options, R"("permutation")")))
    type.problem =
        "is a tensor with permuted dimensions; give its to_numpy_ndarray() as the column";
}

// NOLINTNEXTLINE(misc-no-recursion): kMostLevels bounds it.
ArrowType type_at(const ArrowSchema* schema, size_t depth) {
  constexpr std::string_view kMalformed = "has a malformed Arrow type; make the table again";
  if (schema == nullptr) return {"", std::string(kMalformed)};
  ArrowType type{std::string(text_at(schema->name))};
  const auto refused = [&](std::string_view problem) {
    return ArrowType{type.name, std::string(problem)};
  };
  if (depth == kMostLevels)
    return refused(concat("is nested over ", kMostLevels, " deep; flatten it"));
  const std::string_view format = text_at(schema->format);
  const std::optional<Level> level = level_of_format(format);
  if (!level) return refused(unknown_format(format));
  type.level = *level;
  if (schema->dictionary != nullptr) {
    if (level->kind != Kind::kNumbers || !is_integer(level->dtype)) return refused(kMalformed);
    type.level.kind = Kind::kDictionary;
    type.children.push_back(type_at(schema->dictionary, depth + 1));
    return type;
  }
  const int64_t children = level->kind == Kind::kStruct ? schema->n_children
                           : level->kind == Kind::kRuns ? 2
                           : level->is_list()           ? 1
                                                        : 0;
  if (children != schema->n_children || (children != 0 && schema->children == nullptr))
    return refused(kMalformed);
  for (int64_t child = 0; child < children; ++child)
    type.children.push_back(type_at(schema->children[child], depth + 1));
  if (level->kind == Kind::kRuns) {
    const Level ends = type.children[0].level;
    if (ends.kind != Kind::kNumbers || !is_integer(ends.dtype)) return refused(kMalformed);
    type.level.dtype = ends.dtype;
    type.children.erase(type.children.begin());
  }
  if (format == "+m" && type.children[0].children.size() == 2) {
    type.children[0].children[0].name = "key";
    type.children[0].children[1].name = "value";
  }
  read_extension(*schema, type);
  return type;
}

}  // namespace

ArrowType arrow_type(const ArrowSchema& schema) { return type_at(&schema, 0); }

}  // namespace fastread
