#include "columns/image_input.h"

#include "columns/array_header.h"
#include "image/formats.h"

namespace fastread {
namespace {

std::string_view one_string(Value value, const std::string& key) {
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
  } else if (value.kind() == ValueKind::kNone) {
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

std::optional<RawShape> ImageInput::raw_shape(Bytes file, const Tile& tile, size_t row) const {
  if (!raw_) return std::nullopt;
  std::array<int64_t, 3> dims{};
  raw_->dims(tile, row, dims);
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
