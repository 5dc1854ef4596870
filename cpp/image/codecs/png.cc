// PNG, through libpng. All of libpng's memory is in the arena, so errors can leave the library as
// C++ exceptions, and nothing needs destroying.
#include <png.h>

#include <new>

#include "image/codecs/codec.h"
#include "image/codecs/damage.h"
#include "image/codecs/png_metadata.h"

namespace fastread {
namespace {

class PngDecoder final : public ImageDecoder {
 public:
  Header open(Bytes file, Arena& arena) override {
    rest_ = file;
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
            .has_alpha = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                         png_get_valid(png_, info_, PNG_INFO_tRNS) != 0,
            .gray = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) == 0};
  }

  Pixels decode(const DecodeRequest& request, Arena& arena) override {
    if (request.as_stored) {
      png_set_packing(png_);
    } else {
      png_set_expand(png_);
    }
    if (request.channels != 4) png_set_strip_alpha(png_);
    if (request.channels != 1) png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    // Every row is read, since the checksums come last.
    const size_t sample_bytes = png_get_bit_depth(png_, info_) == 16 ? 2 : 1;
    Pixels pixels = Pixels::take({0, 0, size_.width, size_.height},
                                 png_get_channels(png_, info_) * sample_bytes, arena);
    pixels.wide = sample_bytes == 2;
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < size_.height; ++y) png_read_row(png_, pixels.at(0, y), nullptr);
    }
    return pixels;
  }

 private:
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  Bytes rest_;
  Size size_;
};

}  // namespace

std::unique_ptr<ImageDecoder> png_decoder() { return std::make_unique<PngDecoder>(); }

}  // namespace fastread
