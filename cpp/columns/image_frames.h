// Goes through the frames of one copy of a row's image, whichever device decodes them.
#pragma once

#include "columns/image_spec.h"
#include "image/augment/recipe.h"

namespace fastread {

// The fields that the node of every column of images may have.
#define FASTREAD_IMAGE_FIELDS                                                              \
  "key dtype channels planar height width crop crop_fraction area aspect flip orient "     \
  "interpolation fill background view max_pixels mean std lead resize padding patch_step " \
  "shape shape_names copies frames pad_frames shared same_as augment"

// One frame, with what has been drawn for it. A single image is one frame.
struct DrawnFrame {
  size_t number;  // Within its copy.
  size_t file;    // Among ColumnContext::files.
  OpenImage& image;
  const Framing& framing;
  const Augmentation& augmentation;
};

// An image column owns it. Immutable. Bad data throws a Fault.
class ImageFrames {
 public:
  ImageFrames(const PlanNode& plan, WantedKeys& keys)
      : spec_(plan, keys),
        recipe_(plan),
        frames_(frames_in(plan)),
        pad_frames_(plan.flag("pad_frames")) {}

  const ImageSpec& spec() const { return spec_; }
  const Recipe& recipe() const { return recipe_; }
  size_t copies() const { return spec_.copies().value_or(1); }
  // The length of a clip, if the feature reads clips.
  std::optional<uint64_t> frames() const { return frames_; }

  // `files` is how many the row has.
  void expect_enough_frames(size_t files) const {
    if (files >= frames_.value_or(1) || (pad_frames_ && files != 0)) return;
    throw Fault(
        concat("has ", files, files == 1 ? " frame" : " frames",
               ", but Image has frames=", frames_.value_or(1), "; ",
               files == 0 ? "remove the record" : "pass pad_frames=True to repeat the last"),
        spec_.input().key());
  }

  // Calls `use(DrawnFrame)` for `frames` of the context's files. The first frame decides the
  // framing and the augmentation of all.
  template <typename Use>
  void each_frame(const Tile& tile, size_t row, size_t copy, size_t frames, Size size,
                  ColumnContext& context, const Use& use) const {
    const uint64_t draws = spec_.draws(tile, row, copy);
    const std::span<const std::string_view> files = context.files;
    const size_t spare = files.size() - std::min(files.size(), frames);
    const FrameRun run{spec_.crops_at_random() ? random_first_frame(spare, draws) : spare / 2,
                       files.size()};
    const Augmentation augmentation = recipe_.draw(augmentation_key(draws), size);
    Framing framing;
    Size first_size;
    for (size_t frame = 0; frame < frames; ++frame) {
      spec_.input().open(tile, row, files, run.number_of(frame), context, [&](OpenImage& image) {
        if (frame == 0) {
          first_size = image.size();
          framing = spec_.framing(first_size, size, draws, tile.first + row, context);
          if (FramedImage* note = spec_.note(image, framing, tile, row, context)) {
            note->warps = augmentation.warps();
            note->run = run;
          }
        } else if (image.size() != first_size) {
          throw Fault(concat("is ", image.size().width, " by ", image.size().height,
                             " pixels, but frame ", run.first, " is ", first_size.width, " by ",
                             first_size.height, "; store a clip's frames in one size"));
        }
        use(DrawnFrame{frame, run.number_of(frame), image, framing, augmentation});
      });
    }
  }

 private:
  ImageSpec spec_;
  Recipe recipe_;
  std::optional<uint64_t> frames_;
  bool pad_frames_;
};

}  // namespace fastread
