// PNG. libpng reads the header, and the rows of any image that the fast path declines. All of
// libpng's memory is in the arena, so errors can leave the library as C++ exceptions, and nothing
// needs destroying.
#include <png.h>

#include <new>
#include <optional>
#include <utility>

#include "image/codecs/damage.h"
#include "image/codecs/png_decoder.h"
#include "image/codecs/png_metadata.h"
#include "image/png/fast_rows.h"

namespace fastread {
namespace {

class PngDecoder final : public ImageDecoder {
 public:
  PngDecoder(PngRows rows, const Kernels& set) : rows_(rows), fast_(set) {}

  Header open(Bytes file, Arena& arena) override {
    rest_ = file;
    scratch_ = &arena;
    png_ = png_create_read_struct_2(
        PNG_LIBPNG_VER_STRING, nullptr,
        [](png_structp, const char* text) { throw_damaged("PNG", text); },
        [](png_structp, const char*) {}, &arena,
        [](png_structp png, size_t size) -> void* {
          return static_cast<Arena*>(png_get_mem_ptr(png))->take<uint8_t>(size).data();
        },
        [](png_structp, void*) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, &rest_, [](png_structp png, uint8_t* out, size_t size) {
      if (read_bytes(*static_cast<Bytes*>(png_get_io_ptr(png)), {out, size}) != size)
        throw_damaged("PNG", kCutShort);
    });
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // OpenImage applies max_pixels.
    // Of the optional chunks, only the palette and its transparency matter. libpng skips the rest
    // without inflating them.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
    size_ = {png_get_image_width(png_, info_), png_get_image_height(png_, info_)};
    return {.size = size_,
            .orientation = png_metadata(file, arena).orientation(),
            .white = png_get_bit_depth(png_, info_) == 16 ? UINT16_MAX : 255U,
            .has_alpha = has_alpha(),
            .gray = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) == 0};
  }

  Pixels decode(const DecodeRequest& request, Arena& arena) override {
    const std::optional<PngSamples> samples = samples_for_fast_path(request);
    // A caller that drops alpha decodes again if it gets only one colour, as a flat crop would be.
    const Region whole{0, 0, size_.width, size_.height};
    const bool in_part = samples && (request.channels == 4 || !has_alpha());
    if (request.as_stored) {
      png_set_packing(png_);
    } else {
      png_set_expand(png_);
    }
    if (request.channels != 4) png_set_strip_alpha(png_);
    if (request.channels != 1) png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);

    Pixels pixels = take_pixels(in_part ? request.region : whole, arena);
    // libpng has stopped after the length and type of the first IDAT chunk.
    const Bytes chunks(rest_.data() - 8, rest_.size() + 8);
    if (samples && fast_.read(chunks, size_, *samples, pixels, *scratch_)) return pixels;
    if (rows_ == PngRows::kFast) throw_unsupported("an irregular PNG");

    // Every row is read, since the checksums come last.
    if (Size{pixels.region.width(), pixels.region.height()} != size_)
      pixels = take_pixels(whole, arena);
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < size_.height; ++y) png_read_row(png_, pixels.at(0, y), nullptr);
    }
    return pixels;
  }

 private:
  // has_alpha() and samples_for_fast_path() describe the stored image, but only until
  // png_read_update_info() is called.
  bool has_alpha() const {
    return (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
           png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
  }

  std::optional<PngSamples> samples_for_fast_path(const DecodeRequest& request) {
    const bool has_palette = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE;
    const bool has_color_key = !has_palette && png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
    if (rows_ == PngRows::kLibrary || png_get_interlace_type(png_, info_) != PNG_INTERLACE_NONE ||
        (has_color_key && request.channels == 4) || (request.as_stored && request.channels != 1)) {
      return std::nullopt;
    }
    PngSamples samples{png_get_bit_depth(png_, info_), png_get_channels(png_, info_)};
    if (has_palette && !request.as_stored) {
      copy_palette();
      samples.colors = &colors_;
    } else if (samples.bits < 8) {
      const size_t highest = (size_t{1} << samples.bits) - 1;
      for (size_t i = 0; i <= highest; ++i)
        colors_[i].fill(static_cast<uint8_t>(request.as_stored ? i : i * 255 / highest));
      samples.colors = &colors_;
    }
    return samples;
  }

  // As in libpng, an index beyond the palette is opaque black.
  void copy_palette() {
    colors_.fill({0, 0, 0, 255});
    png_colorp palette = nullptr;
    int count = 0;
    png_get_PLTE(png_, info_, &palette, &count);
    for (size_t i = 0; std::cmp_less(i, count); ++i)
      colors_[i] = {palette[i].red, palette[i].green, palette[i].blue, 255};
    png_bytep alphas = nullptr;
    if (png_get_tRNS(png_, info_, &alphas, &count, nullptr) == 0) return;
    for (size_t i = 0; std::cmp_less(i, count); ++i) colors_[i][3] = alphas[i];
  }

  // Pixels of the kind that png_read_update_info() has settled on.
  Pixels take_pixels(Region region, Arena& arena) const {
    const size_t sample_bytes = png_get_bit_depth(png_, info_) == 16 ? 2 : 1;
    Pixels pixels = Pixels::take(region, png_get_channels(png_, info_) * sample_bytes, arena);
    pixels.wide = sample_bytes == 2;
    return pixels;
  }

  PngRows rows_;
  FastRows fast_;
  std::array<PngSamples::Color, 256> colors_{};
  Arena* scratch_ = nullptr;  // The arena of open(). decode() may be given a longer-lived one.
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  Bytes rest_;
  Size size_;
};

}  // namespace

std::unique_ptr<ImageDecoder> png_decoder_with(PngRows rows, const Kernels& set) {
  return std::make_unique<PngDecoder>(rows, set);
}

std::unique_ptr<ImageDecoder> png_decoder() {
  return png_decoder_with(PngRows::kFastOrLibrary, kernels());
}

}  // namespace fastread
