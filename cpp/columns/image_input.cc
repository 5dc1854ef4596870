#include "columns/image_input.h"

#include <algorithm>
#include <array>

#include "columns/array_header.h"
#include "image/formats.h"
#include "kernels/convert.h"

namespace fastread {
namespace {

bool is_pixel_array(Value value) { return value.flat().form() == Value::Form::kNumbers; }

std::string_view one_string(Value value, const std::string& key) {
  if (value.form() == Value::Form::kNull) {
    throw Fault(
        concat("is null; ",
               key.ends_with("/bytes")
                   ? "use the struct's own name as the key, so that the file at its path is read"
                   : "leave such rows out, as on_error='skip' does"),
        key);
  }
  expect_no_nulls(value, key, /*required=*/true);
  if (is_pixel_array(value)) return as_text(value.flat().bytes());
  std::string_view file;
  const size_t count =
      value.kind() == ValueKind::kBytes ? read_values(value, std::span(&file, 1)) : 0;
  if (count > 1) {
    throw Fault(concat("is not one byte string but ", count,
                       "; check the key, or read a clip with Image(frames=) or Sequence(Image())"),
                key);
  }
  if (count == 0)
    throw Fault("is not one byte string, so it is no encoded image; check the key", key);
  return file;
}

void expect_same_member(Value one, Value other) {
  // A compressed member may have been inflated twice.
  if (one.bytes().data() == other.bytes().data() || as_text(one.bytes()) == as_text(other.bytes()))
    return;
  throw Fault(R"(the sample has several images; name the one to read, as with Image(key="jpg"))")
      .fatal();
}

[[noreturn]] void refuse_raw(Bytes file, std::span<const int64_t> dims) {
  if (const Format* format = find_format(file))
    throw Fault(concat("is a ", format->name, " image, not bare pixels; leave out Image's raw="));
  if (const std::string_view kind = array_header(file).format; !kind.empty())
    throw Fault(concat("is ", kind, ", not bare pixels; store the array's tobytes()"));
  throw Fault(concat("has ", file.size(), " bytes, which are not uint8 pixels of shape ",
                     shape_text(dims), "; check Image's raw="));
}

}  // namespace

ImageInput::ImageInput(const PlanNode& plan, WantedKeys& keys)
    : key_(plan.text("key")),
      slot_(keys.slot(key_)),
      is_list_(plan.has("frames") || plan.flag("sequence")),
      may_be_absent_(plan.flag("sequence")),
      required_(plan.flag("required")),
      orient_(plan.flag("orient")),
      shared_(plan.flag("shared") && !plan.has("shape")),
      most_pixels_(plan.count("max_pixels")) {
  if (is_list_) sequence_slot_ = keys.sequence_slot(key_);
  if (plan.has("same_as")) same_slot_ = keys.slot(plan.text("same_as"));
  if (is_list_ && plan.flag("required")) keys.require({{key_, false}, {key_, true}});
  if (plan.has("shape") && (raw_.emplace(plan, keys).varies() || raw_->rank() != 3))
    throw_bad_plan("shape");
}

void ImageInput::read(const Tile& tile, size_t row, std::vector<std::string_view>& files) const {
  files.clear();
  const Value value = tile.value(row, slot_);
  if (same_slot_) expect_same_member(value, tile.value(row, *same_slot_));
  if (sequence_slot_ && tile.sequence(row, *sequence_slot_).present()) {
    tile.sequence(row, *sequence_slot_).for_each_step([&](Value step) {
      files.push_back(one_string(step, key_));
    });
  } else if (value.is_typed() && is_list_) {
    expect_no_nulls(tile.sequence(row, sequence_slot_.value_or(0)), key_, required_);
  } else if (value.kind() == ValueKind::kNone && !value.is_typed()) {
    if (!may_be_absent_) throw MissingKey(key_, "check the key");
  } else if (!is_list_) {
    files.push_back(one_string(value, key_));
  } else if (value.kind() == ValueKind::kBytes) {
    files.resize(count_values(value));
    read_values(value, std::span(files));
  } else {
    throw Fault(concat("holds ", name_of(value.kind()), " values, not images; check the key"),
                key_);
  }
}

Value ImageInput::pixel_array(const Tile& tile, size_t row, size_t number) const {
  const Value value = tile.value(row, slot_);
  if (!is_pixel_array(value)) return {};
  return sequence_slot_ ? tile.sequence(row, *sequence_slot_).step_list()->value(number) : value;
}

Bytes ImageInput::pixel_bytes(Value pixels) {
  pixels = pixels.flat();
  if (pixels.dtype() == DType::kUint8) return pixels.bytes();
  constexpr std::string_view kCure = "; store pixels as uint8, or read the array with Array()";
  if (is_float(pixels.dtype()))
    throw Fault(concat("holds ", name_of(pixels.dtype()), " values", kCure)).fatal();
  thread_local std::vector<uint8_t> narrowed;
  narrowed.resize(count_values(pixels));
  try {
    Converter(pixels.dtype(), DType::kUint8)
        .convert(pixels.bytes().data(), narrowed.size(), narrowed.data());
  } catch (const Fault&) {
    throw Fault(concat("has values outside 0 to 255", kCure));
  }
  return narrowed;
}

std::optional<RawShape> ImageInput::raw_shape(Bytes file, Value pixels, const Tile& tile,
                                              size_t row) const {
  if (!raw_ && !pixels.present()) return std::nullopt;
  std::array<int64_t, 3> dims{};
  if (raw_) raw_->dims(tile, row, dims);
  const std::span stored =
      pixels.shaped() != nullptr ? pixels.shaped()->dims : std::span<const int64_t>();
  if (stored.size() > 1 || !raw_) {
    if (stored.size() < 2)
      throw Fault("is a flat list of numbers; give Image raw=(height, width, channels)");
    const std::array<int64_t, 3> own{stored[0], stored[1], stored.size() > 2 ? stored[2] : 1};
    if (stored.size() > 3 || std::ranges::min(own) < 1 || own[2] == 2 || own[2] > 4 ||
        (raw_ && own != dims)) {
      throw Fault(concat("has the shape ", shape_text(stored), ", which is not ",
                         raw_ ? shape_text(dims) + "; leave out Image's raw="
                              : "(height, width) with 1, 3 or 4 channels last; transpose the "
                                "array, or read a clip with frames="));
    }
    dims = own;
  }
  const auto [height, width, channels] = std::bit_cast<std::array<size_t, 3>>(dims);
  if (channels != 1 && channels != 3 && channels != 4) {
    throw Fault(concat("has the shape ", shape_text(dims),
                       ", but pixels have 1, 3 or 4 channels; give raw=(height, width, channels)"));
  }
  size_t area = 0;
  if (__builtin_mul_overflow(height, width, &area) || area > file.size() ||
      area * channels != file.size()) {
    refuse_raw(file, dims);
  }
  return RawShape{{width, height}, channels};
}

Fault ImageInput::located(const Fault& fault, size_t number) const {
  if (fault.key()) return fault;
  if (!is_list_) return fault.under(key_);
  Fault own(concat("has a frame (number ", number, ") that ", fault.what()), key_);
  return fault.is_fatal() ? std::move(own).fatal() : own;
}

}  // namespace fastread
