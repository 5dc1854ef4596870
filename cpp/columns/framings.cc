#include "columns/framings.h"

namespace fastread {
namespace {

// fastread/_features/image.py has the same limits.
constexpr uint64_t kMostCopies = 1024;
constexpr uint64_t kMostFrames = 16384;

std::optional<uint64_t> count_up_to(const PlanNode& plan, std::string_view field, uint64_t most) {
  const std::optional<uint64_t> count = plan.optional_count(field, 1);
  if (count > most) throw_bad_plan(field);
  return count;
}

}  // namespace

std::optional<uint64_t> copies_in(const PlanNode& plan) {
  return count_up_to(plan, "copies", kMostCopies);
}

std::optional<uint64_t> frames_in(const PlanNode& plan) {
  return count_up_to(plan, "frames", kMostFrames);
}

std::string FramedImage::where() const {
  const std::string place = describe(store->place(record));
  return key.empty() ? place : concat(quote(key), " in ", place);
}

int FramedImage::orientation_of_annotation(std::optional<bool> drawn_upright,
                                           std::string_view feature) const {
  if (drawn_upright.value_or(false))
    return applied_orientation == exif_orientation ? 1 : inverse_orientation(exif_orientation);
  if (drawn_upright || applied_orientation == 1) return applied_orientation;
  throw Fault(concat("belongs to an image that EXIF turns (", where(), "); give ", feature,
                     "(upright=True) if it was drawn on the image as shown, or upright=False if on "
                     "the stored pixels"))
      .fatal();
}

FramedImage& Framings::add(uint64_t image, size_t row, FramedImage framed) {
  if (images_.empty() || images_.back().image != image || images_.back().row != row)
    images_.push_back({image, row, {}});
  return images_.back().copies.emplace_back(std::move(framed));
}

std::span<const FramedImage> Framings::find(uint64_t image, size_t row) const {
  for (const Entry& entry : images_) {
    if (entry.image == image && entry.row == row) return entry.copies;
  }
  return {};
}

std::span<const FramedImage> Framings::at(uint64_t image, size_t row, size_t copies) const {
  const std::span framed = find(image, row);
  if (framed.size() != copies) throw_bad_plan("follows");
  return framed;
}

}  // namespace fastread
