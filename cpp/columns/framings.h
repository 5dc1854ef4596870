// The Framing seam: how each image of a row was cropped, flipped and resized, for the other images,
// masks and boxes of that row to follow.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "image/framing.h"
#include "plan/plan.h"
#include "source/record_store.h"

namespace fastread {

// The `copies` and the `frames` of an image's node, or of one that follows it.
std::optional<uint64_t> copies_in(const PlanNode& plan);
std::optional<uint64_t> frames_in(const PlanNode& plan);

// The frames that were taken from a clip. A single image is a clip of one.
struct FrameRun {
  size_t first = 0;
  size_t clip_length = 1;

  // A run that is longer than its clip repeats the last frame.
  size_t number_of(size_t frame) const { return std::min(first + frame, clip_length - 1); }
};

// How one copy of one image of one row was framed.
struct FramedImage {
  Framing framing;
  Size upright_size;
  int applied_orientation = 1;  // 1 if the feature has orient=False.
  int exif_orientation = 1;

  // Where the image came from.
  const RecordStore* store = nullptr;
  RecordRef record;
  std::string_view key;
  std::string where() const;

  std::vector<Affine> warps = {};  // Of the steps that moved the framed pixels, in order.
  FrameRun run = {};

  // The orientation that lays a mask or boxes on the image as it is delivered. Throws a Fault if
  // the answer depends on whether they were `drawn_upright`, and the user has not said. `feature`
  // is the Python class to name in that message.
  int orientation_of_annotation(std::optional<bool> drawn_upright, std::string_view feature) const;
};

// What the image columns have decided for the current tile. Its ColumnContext owns it. `image` is
// the number that the plan gives an image column, and `row` counts within the batch.
class Framings {
 public:
  // Adds the next copy. The result lasts until the next call.
  FramedImage& add(uint64_t image, size_t row, FramedImage framed);
  // The framing of each copy. Empty if the image column has not framed the row.
  std::span<const FramedImage> find(uint64_t image, size_t row) const;
  // Like find(), for a column whose plan says that the image is there, with that many copies.
  std::span<const FramedImage> at(uint64_t image, size_t row, size_t copies) const;

  // The random crop that all of a row's images with these draws share. The first calls `draw`.
  template <typename Draw>
  Box shared_crop(size_t row, uint64_t draws, const Draw& draw) {
    const auto [entry, is_first] = crops_.try_emplace({row, draws});
    if (is_first) entry->second = draw();
    return entry->second;
  }

  // A patch that all of a row's images with these draws share, as the first of them has it.
  struct Patch {
    Size image;
    size_t step;  // The image's pixels for each step of the common grid.
    Corner corner;
  };
  // Returns the patch of the row's first image with these draws, which may be `own`.
  const Patch& shared_patch(size_t row, uint64_t draws, const Patch& own) {
    return patches_.try_emplace({row, draws}, own).first->second;
  }

  // The size of an image column's outputs. It is known only during Column::begin().
  Size& output_size(uint64_t image) { return output_sizes_[image]; }

  void begin_tile() {
    images_.clear();
    crops_.clear();
    patches_.clear();
  }

 private:
  struct Entry {
    uint64_t image;
    size_t row;
    std::vector<FramedImage> copies;
  };
  using RowAndDraws = std::pair<size_t, uint64_t>;

  std::vector<Entry> images_;
  std::map<RowAndDraws, Box> crops_;
  std::map<RowAndDraws, Patch> patches_;
  std::map<uint64_t, Size> output_sizes_;
};

}  // namespace fastread
