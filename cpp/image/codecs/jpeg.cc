// JPEG, through libjpeg-turbo. Errors leave the library as C++ exceptions, which is safe because
// its stack frames own nothing: all its memory belongs to the decompressor.
#include "image/codecs/jpeg.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/machine.h"
#include "image/codecs/damage.h"
#include "image/codecs/jpeg_memory.h"
#include "image/codecs/jpeg_pixels.h"
#include "image/codecs/metadata.h"

// clang-format off
#include <jerror.h>
// clang-format on

namespace fastread {
namespace {

// Each scan can take as long as a whole image. Real files have about 10.
constexpr int kMostScans = 500;
constexpr size_t kLeastFastBytes = 2 * kKiB;  // A shorter scan would not repay building our tables.
constexpr std::string_view kEndMarker = "\xff\xd9";

[[noreturn]] void fail(j_common_ptr jpeg) {
  const int code = jpeg->err->msg_code;
  if (code == JWRN_JPEG_EOF) throw_damaged("JPEG", kCutShort);
  if (code == JERR_BAD_PRECISION) throw_unsupported("a JPEG with 12-bit or deeper samples");
  if (code == JERR_EMPTY_IMAGE) throw_unsupported("a JPEG whose header gives no size (a DNL file)");
  if (code == JERR_SOF_UNSUPPORTED) throw_unsupported("a lossless or hierarchical JPEG");
  std::array<char, JMSG_LENGTH_MAX> text{};
  jpeg->err->format_message(jpeg, text.data());
  throw_damaged("JPEG", text.data());
}

// Turns a warning into an error unless it is harmless, since libjpeg would go on to invent pixels.
// num_warnings is used to count stray bytes.
void on_message(j_common_ptr jpeg, int level) {
  constexpr std::array kHarmless{JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM,
                                 JWRN_NOT_SEQUENTIAL, JWRN_BOGUS_PROGRESSION};
  if (level < 0 && std::ranges::find(kHarmless, jpeg->err->msg_code) == kHarmless.end()) fail(jpeg);
  if (level < 0 && jpeg->err->msg_code == JWRN_EXTRANEOUS_DATA)
    jpeg->err->num_warnings += jpeg->err->msg_parm.i[0];
}

void limit_scans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMostScans) {
    throw_damaged("JPEG", "it has over 500 scans");
  }
}

// Reads the segments before the first scan, without the copies that libjpeg would make of them.
int jpeg_orientation(Bytes file) {
  constexpr uint8_t kApp1 = 0xe1;
  constexpr uint8_t kStartOfScan = 0xda;
  Metadata metadata;
  for (size_t at = 2; at + 4 <= file.size();) {
    if (file[at] != 0xff || file[at + 1] == 0xff || file[at + 1] == 0) {
      ++at;  // Filler.
      continue;
    }
    if (file[at + 1] == kStartOfScan) break;
    const size_t end = std::min(at + 2 + (size_t{file[at + 2]} << 8 | file[at + 3]), file.size());
    const Bytes segment = file.subspan(at + 4, std::max(end, at + 4) - at - 4);
    if (file[at + 1] == kApp1) metadata.add_segment(segment);
    at = end;
  }
  return metadata.orientation();
}

// Zeros and other filler are valid codes, so libjpeg would make a picture of them.
bool ends_in_filler(std::string_view scan) {
  return scan.size() >= 3 &&
         scan.find_first_not_of(scan.back(), scan.size() - 3) == std::string_view::npos;
}

// Converts CMYK to RGBA. Such files are written in Adobe's inverted form.
void convert_cmyk(const Pixels& pixels) {
  uint8_t* const end = pixels.data + pixels.stride * pixels.region.height();
  for (uint8_t* pixel = pixels.data; pixel != end; pixel += 4) {
    for (size_t c = 0; c < 3; ++c)
      pixel[c] = static_cast<uint8_t>((pixel[c] * pixel[3] + 127) / 255);
    pixel[3] = 255;
  }
}

class JpegDecoder final : public ImageDecoder {
 public:
  JpegDecoder(Huffman huffman, const JpegKernels& kernels, huffman::EntryPointStore* store)
      : huffman_(huffman), kernels_(&kernels), jpeg_(kernels, store) {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = fail;
    errors_.emit_message = on_message;
    progress_.progress_monitor = limit_scans;
    create();
  }
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  Header open(Bytes file, Arena& arena) override {
    file_ = file;
    // libjpeg keeps tables from one image to the next, but a file that leaves a table out must not
    // get another file's. So the tables and the source manager are made again, in the arena.
    if (turbo_) {
      std::ranges::fill(jpeg_.quant_tbl_ptrs, nullptr);
      std::ranges::fill(jpeg_.dc_huff_tbl_ptrs, nullptr);
      std::ranges::fill(jpeg_.ac_huff_tbl_ptrs, nullptr);
      jpeg_.src = nullptr;
      use_arena(jpeg_, arena);
    } else {
      jpeg_destroy_decompress(&jpeg_);
      create();
    }
    jpeg_mem_src(&jpeg_, file.data(), file.size());
    jpeg_read_header(&jpeg_, TRUE);
    return {.size = {jpeg_.image_width, jpeg_.image_height},
            .orientation = jpeg_orientation(file),
            .can_shrink = true,
            .lossy = true,
            .gray = jpeg_.num_components == 1};
  }

  Pixels decode(const DecodeRequest& request, Arena& arena) override {
    const bool pays = huffman_ == Huffman::kOurs || jpeg_.src->bytes_in_buffer >= kLeastFastBytes;
    try {
      return decode(request, arena, turbo_ && huffman_ != Huffman::kLibrary && pays);
    } catch (const huffman::IrregularScan&) {
      close();
      open(file_, arena);
      return decode(request, arena, false);
    }
  }

  void close() noexcept override { jpeg_abort_decompress(&jpeg_); }

 private:
  void create() {
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
  }

  Pixels decode(const DecodeRequest& request, Arena& arena, bool own_huffman) {
    const std::string_view scans =
        as_text({jpeg_.src->next_input_byte, jpeg_.src->bytes_in_buffer});
    const size_t end = scans.rfind(kEndMarker);
    const bool has_end = end != std::string_view::npos;
    if (!has_end && ends_in_filler(scans)) throw_damaged("JPEG", kBlankEnd);
    const bool has_zero_run = has_hole(as_bytes(scans.substr(0, end)));
    const bool may_be_damaged = has_zero_run || !has_end;
    errors_.num_warnings = 0;
    const bool cmyk = jpeg_.num_components == 4;
    const bool gray = jpeg_.num_components == 1 && request.channels == 1;
    jpeg_.out_color_space = cmyk                    ? JCS_CMYK
                            : gray                  ? JCS_GRAYSCALE
                            : request.channels == 4 ? JCS_EXT_RGBA
                                                    : JCS_RGB;
    jpeg_.dct_method = JDCT_ISLOW;
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = static_cast<unsigned>(request.shrink);
    jpeg_start_decompress(&jpeg_);

    own_huffman = own_huffman && !may_be_damaged && jpeg_.suits_our_decoder();
    if (own_huffman && kernels_->inverse_dct != nullptr && has_usual_pixels(jpeg_))
      return decode_usual_pixels(jpeg_, file_, request.region, *kernels_, arena);

    const Pixels pixels =
        Pixels::take(crop(request.region), static_cast<size_t>(jpeg_.output_components), arena);
    huffman::CoefficientRows* const coefficients =
        own_huffman ? &jpeg_.start_rows(file_, pixels.region, arena) : nullptr;
    if (own_huffman) jpeg_.replace_entropy_decoder();
    const std::span rows = arena.take<uint8_t*>(pixels.region.height());
    for (size_t y = 0; y < rows.size(); ++y) rows[y] = pixels.data + y * pixels.stride;
    jpeg_skip_scanlines(&jpeg_, static_cast<JDIMENSION>(pixels.region.top));
    for (size_t done = 0; done < rows.size();) {
      done += jpeg_read_scanlines(&jpeg_, &rows[done], static_cast<JDIMENSION>(rows.size() - done));
    }
    if (own_huffman) coefficients->finish();
    // Rows below the region are not decoded, unless they may show damage.
    uint8_t* spare = may_be_damaged ? arena.take<uint8_t>(pixels.stride).data() : nullptr;
    while (may_be_damaged && jpeg_.output_scanline < jpeg_.output_height)
      jpeg_read_scanlines(&jpeg_, &spare, 1);
    if (has_zero_run && has_end) expect_all_data_used(scans.substr(0, end));
    if (cmyk) convert_cmyk(pixels);
    return pixels;
  }

  // Zeros that replace lost data decode to a different number of blocks than that data held. With
  // too few blocks, libjpeg has failed by now; with too many, it has data left over, which this
  // detects.
  void expect_all_data_used(std::string_view scans) {
    constexpr size_t kReadAhead = 16;
    jpeg_finish_decompress(&jpeg_);
    const auto unused = static_cast<size_t>(errors_.num_warnings);
    // Some cameras pad the last scan with zeros.
    const size_t padding = scans.size() - (scans.find_last_not_of('\0') + 1);
    if (unused != 0 && (unused > padding || unused + kReadAhead < padding))
      throw_damaged("JPEG", "part of it is zeros");
  }

  // Whether a progressive file lacks scans. libjpeg then estimates each block's detail from the
  // blocks around it, and would take the edge of a crop for that of the image.
  bool smooths_blocks() const {
    for (int c = 0; jpeg_.progressive_mode != FALSE && c < jpeg_.num_components; ++c) {
      if (std::ranges::count(jpeg_.coef_bits[c], 0) != DCTSIZE2) return true;
    }
    return false;
  }

  // Has libjpeg skip the columns outside `wanted`. Returns the region that will be decoded, which
  // starts at a block's edge.
  Region crop(Region wanted) {
    // libjpeg-turbo leaves part of a cropped row unwritten if its chroma is both enlarged in the
    // IDCT and interpolated, which takes a shrunk image and a sampling factor of 4.
    if (jpeg_.scale_denom > 1 && std::max(jpeg_.max_h_samp_factor, jpeg_.max_v_samp_factor) > 2) {
      return {0, wanted.top, jpeg_.output_width, wanted.bottom};
    }
    if (smooths_blocks()) return {0, wanted.top, jpeg_.output_width, wanted.bottom};
    // Chroma is interpolated from its neighbours, so pixels at a cut edge would come out
    // differently.
    const size_t margin =
        jpeg_.max_h_samp_factor > 1 ? 2 * static_cast<size_t>(jpeg_.max_h_samp_factor) : 0;
    auto left = static_cast<JDIMENSION>(wanted.left - std::min(wanted.left, margin));
    auto width =
        static_cast<JDIMENSION>(std::min<size_t>(wanted.right + margin, jpeg_.output_width) - left);
    jpeg_crop_scanline(&jpeg_, &left, &width);
    return {left, wanted.top, size_t{left} + width, wanted.bottom};
  }

  // The arena and our Huffman decoder rely on libjpeg-turbo's internals. Any other library is used
  // through its public functions alone.
  const bool turbo_ = libjpeg_is_turbo();
  Huffman huffman_;
  const JpegKernels* kernels_;
  Bytes file_;
  huffman::Decompressor jpeg_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
};

}  // namespace

bool libjpeg_is_turbo() {
  // No function tells the library's name, but its copyright notice is among its messages.
  jpeg_error_mgr errors{};
  jpeg_std_error(&errors);
  if (errors.jpeg_message_table == nullptr || errors.last_jpeg_message <= 0) return false;
  const std::span messages(errors.jpeg_message_table,
                           static_cast<size_t>(errors.last_jpeg_message));
  return std::ranges::any_of(messages, [](const char* message) {
    return message != nullptr && std::strstr(message, "libjpeg-turbo") != nullptr;
  });
}

Huffman chosen_huffman() {
  const std::string_view forced = environment("FASTREAD_HUFFMAN");
  if (forced.empty()) return Huffman::kOursIfItPays;
  if (forced == "libjpeg") return Huffman::kLibrary;
  if (forced == "fastread") return Huffman::kOurs;
  throw std::invalid_argument(
      concat("FASTREAD_HUFFMAN is ", quote(forced), "; unset it, or use libjpeg or fastread"));
}

std::unique_ptr<ImageDecoder> jpeg_decoder_with(Huffman huffman, const JpegKernels& kernels,
                                                huffman::EntryPointStore* store) {
  return std::make_unique<JpegDecoder>(huffman, kernels, store);
}

std::unique_ptr<ImageDecoder> jpeg_decoder() {
  return jpeg_decoder_with(chosen_huffman(), jpeg_kernels(), huffman::process_entry_points());
}

}  // namespace fastread
