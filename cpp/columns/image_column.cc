// Images that are decoded, framed, augmented and converted, each into its place in the batch.
#include "base/uncached.h"
#include "columns/image_frames.h"
#include "columns/image_writer.h"

namespace fastread {
namespace {

// A row is [copies, frames, image]. A Sequence's is ragged, and each step is [copies, image]. The
// copies and the frames are dimensions only if the plan gives them.
class ImageColumn final : public Column {
 public:
  ImageColumn(const PlanNode& plan, WantedKeys& keys)
      : images_(plan, keys),
        writer_(plan, images_.recipe(), dtype_named(plan.text("dtype"))),
        sequence_(plan.flag("sequence")) {
    if (sequence_ && (frames_ || plan.has("lead"))) throw_bad_plan("sequence");
  }

  size_t outputs() const override { return 1 + ragged_levels(); }
  size_t ragged_levels() const override { return sequence_ ? 1 : 0; }
  size_t row_bytes() const override {
    return sequence_ ? 0 : copies_ * frames_.value_or(1) * writer_.bytes_of(spec_.size());
  }
  bool needs_first_row() const override { return spec_.needs_first_row(); }
  std::string_view memory_cure() const override {
    if (spec_.needs_first_row()) return "give Image a size";
    return copies_ > 1 || frames_ ? "give Image a smaller size, or fewer copies or frames"
                                  : "give Image a smaller size";
  }

  void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
             ColumnContext& context) const override {
    const auto [width, height] = spec_.begin(first_row, context);
    // Until finish(), a Sequence's shape is that of one step.
    out[0] = {writer_.dtype(), dims_given({sequence_ ? std::nullopt : std::optional(rows),
                                           spec_.copies(), frames_, height, width})};
    std::vector<int64_t>& shape = out[0].shape;
    shape.insert(shape.end() - (writer_.planar() ? 2 : 0), static_cast<int64_t>(spec_.channels()));
    if (!sequence_) out[0].allocate(context.memory);
  }

  void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
           ColumnContext& context) const override {
    const auto dims = std::span(out[0].shape).last(writer_.planar() ? 2 : 3);
    const Size size{static_cast<size_t>(dims[1]), static_cast<size_t>(dims[0])};
    const size_t bytes = writer_.bytes_of(size);
    const bool stream =
        !sequence_ && wants_streaming(out[0], size.width * size.height * spec_.channels());
    const UncachedWrites writes(stream);
    for (size_t row = 0; row < tile.size(); ++row) {
      spec_.input().read(tile, row, context.files);
      const size_t frames = sequence_ ? context.files.size() : frames_.value_or(1);
      uint8_t* cell = nullptr;
      if (sequence_) {
        staging.lengths[0].push_back(static_cast<int64_t>(frames));
        const size_t all = element_count(dims_given({frames, copies_, bytes}));
        cell = staging.values.extend(all, context.memory);
      } else {
        images_.expect_enough_frames(context.files.size());
        cell = out[0].data<uint8_t>() + (tile.out_row + row) * copies_ * frames * bytes;
      }
      for (size_t copy = 0; copy < copies_; ++copy) {
        uint8_t* const first = cell + copy * (sequence_ ? 1 : frames) * bytes;
        const size_t stride = (sequence_ ? copies_ : 1) * bytes;
        images_.each_frame(tile, row, copy, frames, size, context, [&](const DrawnFrame& frame) {
          writer_.write(frame.image, frame.framing, frame.augmentation,
                        first + frame.number * stride, stream);
        });
      }
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    if (sequence_) join_ragged(out, parts, memory);
  }

 private:
  ImageFrames images_;
  const ImageSpec& spec_ = images_.spec();
  size_t copies_ = images_.copies();
  std::optional<uint64_t> frames_ = images_.frames();
  ImageWriter writer_;
  bool sequence_;
};

const ColumnKind kImageColumn("image", {construct_column<ImageColumn>,
                                        FASTREAD_IMAGE_FIELDS " sequence required"});

}  // namespace
}  // namespace fastread
