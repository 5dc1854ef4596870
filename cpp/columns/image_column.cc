// Images that are decoded, framed, augmented and converted, each into its place in the batch.
#include "base/uncached.h"
#include "columns/image_spec.h"
#include "columns/image_writer.h"
#include "image/augment/recipe.h"

namespace fastread {
namespace {

// A row is [copies, frames, image]. A Sequence's is ragged, and each step is [copies, image]. The
// copies and the frames are dimensions only if the plan gives them.
class ImageColumn final : public Column {
 public:
  ImageColumn(const PlanNode& plan, WantedKeys& keys)
      : spec_(plan, keys),
        recipe_(plan),
        writer_(plan),
        copies_(spec_.copies().value_or(1)),
        frames_(frames_in(plan)),
        pad_frames_(plan.flag("pad_frames")),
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
        expect_enough_frames(context.files.size());
        cell = out[0].data<uint8_t>() + (tile.out_row + row) * copies_ * frames * bytes;
      }
      for (size_t copy = 0; copy < copies_; ++copy) {
        const Target target{cell + copy * (sequence_ ? 1 : frames) * bytes, frames,
                            (sequence_ ? copies_ : 1) * bytes, size, stream};
        add_copy(tile, row, spec_.draws(tile, row, copy), target, context);
      }
    }
  }

  void finish(std::span<Tensor> out, std::span<Staging* const> parts,
              ColumnMemory& memory) const override {
    if (sequence_) join_ragged(out, parts, memory);
  }

 private:
  // Where the frames of one copy go. A single image is one frame.
  struct Target {
    uint8_t* first;
    size_t frames;
    size_t stride;
    Size size;
    bool stream;
  };

  void expect_enough_frames(size_t count) const {
    if (count >= frames_.value_or(1) || (pad_frames_ && count != 0)) return;
    throw Fault(
        concat("has ", count, count == 1 ? " frame" : " frames",
               ", but Image has frames=", frames_.value_or(1), "; ",
               count == 0 ? "remove the record" : "pass pad_frames=True to repeat the last"),
        spec_.input().key());
  }

  // The first frame decides the framing and the augmentation of all.
  void add_copy(const Tile& tile, size_t row, uint64_t draws, const Target& target,
                ColumnContext& context) const {
    const std::span<const std::string_view> files = context.files;
    const size_t spare = files.size() - std::min(files.size(), target.frames);
    const FrameRun run{spec_.crops_at_random() ? random_first_frame(spare, draws) : spare / 2,
                       files.size()};
    const Augmentation augmentation = recipe_.draw(augmentation_key(draws), target.size);
    Framing framing;
    Size first_size;
    for (size_t frame = 0; frame < target.frames; ++frame) {
      spec_.input().open(tile, row, files, run.number_of(frame), context, [&](OpenImage& image) {
        if (frame == 0) {
          first_size = image.size();
          framing = spec_.framing(first_size, target.size, draws, tile.first + row, context);
          if (FramedImage* note = spec_.note(image, framing, tile, row, context)) {
            note->warps = augmentation.warps();
            note->run = run;
          }
        } else if (image.size() != first_size) {
          throw Fault(concat("is ", image.size().width, " by ", image.size().height,
                             " pixels, but frame ", run.first, " is ", first_size.width, " by ",
                             first_size.height, "; store a clip's frames in one size"));
        }
        write(image, framing, augmentation, target.first + frame * target.stride, target.stream);
      });
    }
  }

  void write(OpenImage& image, const Framing& framing, const Augmentation& augmentation,
             uint8_t* out, bool stream) const {
    if (image.header().deep() && writer_.dtype() != DType::kUint8 && !recipe_.may_change_pixels()) {
      const DeepForm form{writer_.planar(), !is_float(writer_.dtype())};
      return writer_.write_deep(image.render_deep(framing, form), framing.size, augmentation, out);
    }
    writer_.write(image.render(framing), framing.size, augmentation, out, stream, image.arena());
  }

  ImageSpec spec_;
  Recipe recipe_;
  ImageWriter writer_;
  size_t copies_;
  std::optional<uint64_t> frames_;
  bool pad_frames_;
  bool sequence_;
};

const ColumnKind kImageColumn(
    "image",
    {construct_column<ImageColumn>,
     "key dtype channels planar height width crop crop_fraction area aspect flip orient "
     "interpolation fill background view max_pixels mean std lead resize padding "
     "patch_step shape shape_names copies frames pad_frames sequence required shared same_as "
     "augment"});

}  // namespace
}  // namespace fastread
