#include "columns/tensor_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "columns/cell_shape.h"
#include "columns/plan_choice.h"
#include "image/open_image.h"
#include "io/inflater.h"

namespace fastread {
namespace {

constexpr size_t kMostTensorRank = 32;
constexpr uint64_t kLargestMaxBytes = uint64_t{1} << 40;
constexpr double kLargestEmptyShape = 0x1p32;  // The product of its dimensions that are not 0.
constexpr double kMostZlibRatio = 1032;
constexpr size_t kMostInflatedAtOnce = 1024 * kMiB;

// A double, since dimensions that a record claims can overflow any integer.
double known_elements(std::span<const int64_t> dims) {
  double elements = 1;
  for (const int64_t dim : dims) {
    if (dim == 0) return 0;
    if (dim != TensorReader::kUnknown) elements *= static_cast<double>(dim);
  }
  return elements;
}

bool fits_shape(std::span<const int64_t> dims, std::span<const int64_t> shape) {
  return std::ranges::equal(dims, shape, [](int64_t dim, int64_t wanted) {
    return dim >= 0 && (wanted == TensorReader::kUnknown || dim == wanted);
  });
}

// Gray with alpha is decoded as RGBA. This keeps the first and the last sample of each pixel.
template <typename Sample>
std::span<const Sample> gray_and_alpha(std::span<const Sample> rgba, Arena& arena) {
  const std::span<Sample> out = arena.take<Sample>(rgba.size() / 2);
  for (size_t i = 0; i < out.size(); ++i) out[i] = rgba[2 * i + i % 2];
  return out;
}

// The image's samples as little-endian uint16, where white is the highest number.
Bytes wide_samples(OpenImage& image, const Framing& framing, bool two_channels) {
  const auto widened = [&]<typename Sample>(std::span<const Sample> levels, float scale) {
    if (two_channels) levels = gray_and_alpha(levels, image.arena());
    const std::span<uint16_t> out = image.arena().take<uint16_t>(levels.size());
    std::ranges::transform(levels, out.begin(), [&](Sample level) {
      return static_cast<uint16_t>(std::lrint(static_cast<float>(level) * scale));
    });
    return Bytes(reinterpret_cast<const uint8_t*>(out.data()), out.size_bytes());
  };
  return image.header().deep() ? widened(image.render_deep(framing, {.as_stored = true}), 1)
                               : widened(image.render(framing), 257);
}

}  // namespace

TensorReader::TensorReader(const PlanNode& plan, WantedKeys& keys)
    : key_(plan.text("key")),
      slot_(keys.slot(key_)),
      stored_(dtype_named(plan.text("stored"))),
      dtype_(dtype_named(plan.text("dtype"))),
      shape_(plan.integers("shape")),
      max_bytes_(std::min(plan.count("max_bytes", 1), kLargestMaxBytes)),
      required_(plan.flag("required")) {
  constexpr auto kEncodings = std::to_array<std::string_view>({"list", "bytes", "zlib", "image"});
  encoding_ = choice_of<Encoding>(plan, "encoding", kEncodings);
  if (plan.has("steps")) steps_ = plan.integer("steps");
  if (steps_.value_or(0) < kUnknown || (steps_ && encoding_ == Encoding::kList))
    throw_bad_plan("steps");
  if (plan.has("shape_key")) shape_slot_ = keys.slot(shape_key_ = plan.text("shape_key"));

  const bool image = encoding_ == Encoding::kImage;
  const bool has_dims = image || (shape_slot_ && encoding_ != Encoding::kList);
  if (shape_.size() > kMostTensorRank || (image && shape_.size() != 3) ||
      std::ranges::any_of(shape_, [](int64_t dim) { return dim < kUnknown; }) ||
      (!has_dims && std::ranges::count(shape_, kUnknown) > 1))
    throw_bad_plan("shape");
  if (encoding_ == Encoding::kList) {
    if (list_.emplace(plan.node("list")).dtype() != dtype_) throw_bad_plan("dtype");
    return;
  }
  if (is_string(stored_) || is_string(dtype_)) throw_bad_plan("dtype");
  if (image && (shape_[2] == 0 || shape_[2] > 4 ||
                (stored_ != DType::kUint8 && stored_ != DType::kUint16 &&
                 (stored_ != DType::kFloat32 || shape_[2] != 1))))
    throw_bad_plan("stored");
  converter_.emplace(stored_, dtype_);
}

size_t TensorReader::read(const Tile& tile, size_t row, ColumnContext& context,
                          const Place& place) const {
  const Value value = tile.value(row, slot_);
  if (value.is_typed()) check_typed(value);
  if (encoding_ == Encoding::kList) {
    read_list(value, context, place);
    return 1;
  }
  find_strings(value, context);
  const size_t count = context.files.size();
  std::vector<int64_t> shapes = shapes_of(tile, row, count);
  const std::unique_ptr<Inflater> inflater =
      encoding_ == Encoding::kZlib ? make_inflater(Compression::kZlib) : nullptr;
  for (size_t i = 0; i < count; ++i) {
    const Bytes string = as_bytes(context.files[i]);
    const auto dims = std::span(shapes).subspan(i * shape_.size(), shape_.size());
    try {
      if (encoding_ == Encoding::kImage) {
        read_image(string, context.cache, place);
      } else {
        read_packed(inflater ? inflate(string, dims, *inflater, context.scratch) : string, dims,
                    place);
      }
    } catch (const Fault& fault) {
      if (!steps_) throw fault.under(key_);
      fail(concat("has a step (number ", i, ") that ", fault.what()));
    }
  }
  return count;
}

size_t TensorReader::count(const Tile& tile, size_t row, ColumnContext& context) const {
  if (list_) return list_->count(tile.value(row, slot_));
  size_t elements = 0;
  std::vector<uint8_t> unused;
  read(tile, row, context, [&](std::span<const int64_t> dims) {
    elements += element_count(dims);
    unused.resize(element_count(dims) * size_of(dtype_));
    return unused.data();
  });
  return elements;
}

void TensorReader::check_typed(Value value) const {
  const ShapedValue* shaped = value.shaped();
  constexpr std::string_view kCure = "; leave such rows out, as on_error='skip' does";
  if (value.form() == Value::Form::kNull && steps_ != kUnknown) fail(concat("is null", kCure));
  if (shaped != nullptr && (shaped->has_null_lists || !shaped->nulls.empty()))
    fail(concat("has a null among its values", kCure));
  expect_no_nulls(value, key_, required_);

  // As for other features, a flat list may take any shape, and an even array any other rank.
  if (shaped == nullptr || !list_ || shape_.size() < 2 || shaped->dims[0] == 0) return;
  if (shaped->dims.size() == shape_.size() ? fits_shape(shaped->dims, shape_)
                                           : std::ranges::min(shaped->dims) >= 0)
    return;
  fail(concat("has the shape ", shape_text(shaped->dims), ", which does not fit ",
              shape_text(shape_),
              "; check Tensor's shape, or read lists of different lengths with a Sequence"));
}

void TensorReader::find_strings(Value value, ColumnContext& context) const {
  if (value.kind() == ValueKind::kNone) {
    if (steps_ != kUnknown) throw MissingKey(key_, "check the key");
  } else if (value.kind() != ValueKind::kBytes) {
    fail(concat("holds ", name_of(value.kind()), " values, not byte strings; use encoding=None"));
  }
  context.files.resize(count_values(value));
  read_values(value, std::span(context.files));
  if (steps_ != kUnknown && std::cmp_not_equal(context.files.size(), steps_.value_or(1))) {
    fail(concat("has ", context.files.size(), " byte strings, expected ", steps_.value_or(1),
                "; read any number with Sequence(Tensor(...))"));
  }
}

std::vector<int64_t> TensorReader::shapes_of(const Tile& tile, size_t row, size_t count) const {
  const size_t rank = shape_.size();
  std::vector<int64_t> shapes(count * rank);
  if (!shape_slot_) {
    for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = shape_[i % rank];
    return shapes;
  }
  const Value value = read_as(tile.value(row, *shape_slot_), ValueKind::kInt64, shape_key_);
  bool sound = (value.kind() == ValueKind::kInt64 || value.kind() == ValueKind::kNone) &&
               read_values(value, std::span(shapes)) == shapes.size();
  for (size_t i = 0; sound && i < count; ++i)
    sound = fits_shape(std::span(shapes).subspan(i * rank, rank), shape_);
  if (!sound) {
    throw Fault(concat("does not hold dimensions that fit the shape ", shape_text(shape_),
                       "; check Tensor's shape"),
                shape_key_);
  }
  return shapes;
}

void TensorReader::fit(std::span<int64_t> dims, size_t elements) const {
  const double known = known_elements(dims);
  const auto all = static_cast<double>(elements);
  const auto unknown = std::ranges::find(dims, kUnknown);
  const bool divides = unknown != dims.end() && known != 0;
  if (divides ? std::fmod(all, known) != 0 : known != all) {
    fail(concat("has ", elements, " values, which do not fill the shape ", shape_text(dims),
                "; check Tensor's shape and stored type"));
  }
  double extent = 1;
  for (const int64_t dim : dims) extent *= static_cast<double>(std::max<int64_t>(dim, 1));
  if (elements == 0 && extent > kLargestEmptyShape)
    fail(concat("has no values, and the impossible shape ", shape_text(dims),
                "; remove the record"));
  if (unknown != dims.end()) *unknown = divides ? static_cast<int64_t>(all / known) : 0;
}

void TensorReader::read_list(Value value, ColumnContext& context, const Place& place) const {
  std::vector<int64_t> dims = shape_;
  const size_t count = list_->count(value);  // NOLINT(bugprone-unchecked-optional-access)
  fit(dims, count);
  // Only a mapped file that is being overwritten could give two answers.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  if (list_->decode(value, place(dims), count, context) != count) throw_malformed();
}

void TensorReader::read_packed(Bytes packed, std::span<int64_t> dims, const Place& place) const {
  if (packed.size() % size_of(stored_) != 0) {
    fail(concat("has ", packed.size(), " bytes, which is not a whole number of ", name_of(stored_),
                " values; check Tensor's stored type and encoding"));
  }
  const size_t count = packed.size() / size_of(stored_);
  fit(dims, count);
  uint8_t* const out = place(dims);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a list has no converter.
  if (count != 0) converter_->convert(packed.data(), count, out);
}

Bytes TensorReader::inflate(Bytes compressed, std::span<const int64_t> dims, Inflater& inflater,
                            std::vector<int64_t>& scratch) const {
  const double claimed = known_elements(dims) * static_cast<double>(size_of(stored_));
  const bool sized = std::ranges::count(dims, kUnknown) == 0;
  const std::string_view cure = "; if it really is that large, raise Tensor's max_bytes";
  if (sized && claimed > static_cast<double>(max_bytes_))
    fail(
        concat("has the shape ", shape_text(dims), ", which is over ", max_bytes_, " bytes", cure));
  if (sized && claimed > kMostZlibRatio * static_cast<double>(compressed.size()))
    fail(concat("is too short for the shape ", shape_text(dims), "; check Tensor's shape"));

  // The room of one more byte shows whether the data goes on past the limit.
  const size_t limit = sized ? static_cast<size_t>(claimed) : max_bytes_;
  size_t room = (sized ? limit : std::min(limit, 4 * compressed.size())) + 1;
  for (size_t size = 0;;) {
    if (size == room) room = std::min(2 * room, limit + 1);
    if (scratch.size() * sizeof(int64_t) < room) scratch.resize(ceil_div(room, sizeof(int64_t)));
    auto* const data = reinterpret_cast<uint8_t*>(scratch.data());
    const Inflater::Progress progress =
        inflater.inflate(compressed.first(std::min(compressed.size(), kMostInflatedAtOnce)),
                         {data + size, std::min(room - size, kMostInflatedAtOnce)});
    size += progress.produced;
    if (size > limit) {
      fail(sized ? concat("is too long for the shape ", shape_text(dims), "; check Tensor's shape")
                 : concat("inflates to over ", limit, " bytes", cure));
    }
    if (progress.member_ended) return {data, size};
    if (progress.error != nullptr || (progress.consumed <= 0 && progress.produced == 0)) {
      fail(concat("is not sound ZLIB data (",
                  progress.error != nullptr ? progress.error : "it is cut short",
                  "); check Tensor's encoding, or remove the record"));
    }
    compressed = compressed.subspan(static_cast<size_t>(progress.consumed));
  }
}

void TensorReader::read_image(Bytes file, CacheUse& cache, const Place& place) const {
  OpenImage image(file, {.orient = false, .most_pixels = UINT64_MAX, .cache = &cache});
  const Header& header = image.header();
  const auto [width, height] = header.size;
  const int64_t own_channels = (header.gray ? 1 : 3) + (header.has_alpha ? 1 : 0);
  std::array dims{static_cast<int64_t>(height), static_cast<int64_t>(width),
                  shape_[2] == kUnknown ? own_channels : shape_[2]};
  if (!fits_shape(dims, shape_)) {
    fail(concat("is ", width, " by ", height, " pixels, which does not fit the shape ",
                shape_text(shape_), "; use None for the height and the width"));
  }
  if (known_elements(dims) * static_cast<double>(size_of(stored_)) >
      static_cast<double>(max_bytes_)) {
    fail(concat("claims to be ", width, " by ", height, " pixels, which is over ", max_bytes_,
                " bytes; if it really is, raise Tensor's max_bytes"));
  }
  // A float's four bytes are one RGBA pixel.
  const bool floats = stored_ == DType::kFloat32;
  if (floats && (!header.has_alpha || header.gray || header.deep()))
    fail("is no 8-bit RGBA image, so it holds no float32 values; check Tensor's stored type");
  const bool two_channels = dims[2] == 2;
  const Framing framing{.box = {},
                        .size = header.size,
                        .place = {0, 0, width, height},
                        .channels = floats || two_channels ? 4 : static_cast<size_t>(dims[2])};
  if (stored_ == DType::kUint16)
    return read_packed(wide_samples(image, framing, two_channels), dims, place);
  const Bytes samples = image.render(framing);
  read_packed(two_channels ? gray_and_alpha(samples, image.arena()) : samples, dims, place);
}

}  // namespace fastread
