// The boxes that are left once the row's image is framed. A Boxes feature has one such column for
// the corners, one for each label, and with max_boxes one for the count.
#include <cstring>

#include "columns/decoder.h"
#include "columns/stored_boxes.h"
#include "columns/value_column.h"
#include "image/boxes.h"

namespace fastread {
namespace {

class BoxesColumn final : public Column {
 public:
  BoxesColumn(const PlanNode& plan, WantedKeys& keys)
      : stored_(plan, keys),
        follows_(plan.count("follows")),
        copies_(copies_in(plan)),
        most_(plan.optional_count("max_boxes", 1)),
        counts_(plan.flag("count")),
        truncate_(plan.flag("truncate")),
        keep_empty_(plan.flag("keep_empty")),
        x_first_(plan.flag("x_first")),
        in_pixels_(plan.flag("in_pixels")) {
    if (counts_ && !most_) throw_bad_plan("count");
    if (!plan.has("label")) return;
    plan.node("label").expect_fields(kValueColumnFields);
    label_slot_ = keys.slot(label_.emplace(plan.node("label")).key());
    pad_ = plan.text("pad");
    if (is_string(label_->dtype()) ? !pad_.empty() : pad_.size() != item_bytes())
      throw_bad_plan("pad");
  }

  bool follows_image() const override { return true; }
  size_t outputs() const override { return 1 + ragged_levels(); }
  size_t ragged_levels() const override { return most_ ? 0 : copies_ ? 2 : 1; }

  void begin(std::span<Tensor> out, size_t rows, const Tile& /*first_row*/,
             ColumnContext& context) const override {
    // With no max_boxes, the shape is that of one box until finish().
    out[0] = {counts_ ? DType::kInt64 : label_ ? label_->dtype() : DType::kFloat32, {}};
    if (most_) out[0].shape = dims_given({rows, copies_, counts_ ? std::nullopt : most_});
    if (!counts_ && !label_) out[0].shape.push_back(4);
    if (most_) out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    const size_t copies = copies_.value_or(1);
    size_t cell = tile.out_row * copies;
    for (size_t row = 0; row < tile.size(); ++row) {
      for (const FramedImage& image : context.framings.at(follows_, tile.first + row, copies)) {
        const std::vector<uint8_t> items = kept_items(tile, row, image, context);
        if (most_) {
          write_padded(items, out[0], cell++);
        } else {
          staging.lengths[0].push_back(static_cast<int64_t>(items.size() / item_bytes()));
          copy_bytes(items, staging.values.extend(items.size(), context.memory));
        }
      }
      if (ragged_levels() == 2) staging.lengths[1].push_back(static_cast<int64_t>(copies));
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    if (!most_) join_ragged(out, parts, memory);
  }

 private:
  using Corners = std::array<float, 4>;

  size_t item_bytes() const { return label_ ? label_->element_size() : sizeof(Corners); }

  // `cell` counts each copy of each row.
  void write_padded(Bytes items, const Tensor& out, size_t cell) const {
    if (counts_) {
      out.data<int64_t>()[cell] = static_cast<int64_t>(items.size() / item_bytes());
      return;
    }
    const size_t bytes = most_.value_or(0) * item_bytes();
    uint8_t* to = out.data<uint8_t>() + cell * bytes;
    copy_bytes(items, to);
    for (size_t at = items.size(); at < bytes; ++at)
      to[at] = pad_.empty() ? 0 : static_cast<uint8_t>(pad_[at % pad_.size()]);
  }

  // The corners or the label of each box that is kept.
  std::vector<uint8_t> kept_items(const Tile& tile, size_t row, const FramedImage& image,
                                  ColumnContext& context) const {
    const std::vector<Box> boxes = stored_.read(tile, row, image);
    std::vector<uint8_t> items(boxes.size() * item_bytes());
    if (label_) {
      const Value labels = tile.value(row, label_slot_);
      if (label_->decode(labels, items.data(), boxes.size(), context) != boxes.size()) {
        label_->fail(concat("has ", label_->count(labels), " values, but the record has ",
                            boxes.size(), " boxes; check both keys"));
      }
    }
    size_t kept = 0;
    for (size_t i = 0; i < boxes.size(); ++i) {
      const std::optional<Box> box = moved_box(boxes[i], image.framing, image.warps, keep_empty_);
      if (!box) continue;
      uint8_t* to = &items[kept++ * item_bytes()];
      if (label_) {
        std::memmove(to, &items[i * item_bytes()], item_bytes());
      } else {
        store(to, corners_of(*box, image.framing.size));
      }
    }
    if (kept > most_.value_or(kept) && !truncate_) {
      throw Fault(concat("has ", kept,
                         " boxes in view, more than max_boxes; raise it, or pass truncate=True"),
                  stored_.key());
    }
    items.resize(std::min<size_t>(kept, most_.value_or(kept)) * item_bytes());
    return items;
  }

  Corners corners_of(Box box, Size size) const {
    const auto x = [&](double at) {
      return static_cast<float>(in_pixels_ ? at * static_cast<double>(size.width) : at);
    };
    const auto y = [&](double at) {
      return static_cast<float>(in_pixels_ ? at * static_cast<double>(size.height) : at);
    };
    if (x_first_) return {x(box.x.begin), y(box.y.begin), x(box.x.end), y(box.y.end)};
    return {y(box.y.begin), x(box.x.begin), y(box.y.end), x(box.x.end)};
  }

  StoredBoxes stored_;
  uint64_t follows_;
  std::optional<uint64_t> copies_;
  std::optional<uint64_t> most_;
  bool counts_;
  bool truncate_;
  bool keep_empty_;
  bool x_first_;
  bool in_pixels_;
  std::optional<Decoder> label_;
  size_t label_slot_ = 0;
  std::string pad_;  // One element. If empty, the padding is zeros, which are also empty strings.
};

const ColumnKind kBoxesColumn(
    "boxes",
    {construct_column<BoxesColumn>,
     "keys required follows copies max_boxes truncate upright x_first in_pixels count label pad "
     "stored stored_pixels keep_empty size_key resized"});

}  // namespace
}  // namespace fastread
