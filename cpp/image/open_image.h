// One image, from its header to the pixels that a batch wants.
#pragma once

#include "image/codecs/raw.h"
#include "image/decoder.h"
#include "image/deep.h"
#include "image/pixel_cache.h"
#include "image/shared_decodes.h"
#include "image/turn.h"

namespace fastread {

// How the samples of a mask's file become class numbers.
struct MaskReading {
  bool alpha = false;                      // Reads the alpha channel.
  std::optional<uint32_t> threshold = {};  // Levels from this one up are class 1, and others 0.
};

struct OpenOptions {
  bool orient = true;  // If not, the stored image counts as upright.
  uint64_t most_pixels = 0;
  std::optional<RawShape> raw = {};  // If the file is bare pixels.
  SharedDecodes* shared = nullptr;   // If the file will be opened again, to be framed another way.
  CacheUse* cache = nullptr;
};

// An image whose header has been read. It borrows the calling thread's decoder and arena, so it
// must stay on that thread, and a thread may have only one at a time. `file` must outlive it. Bad
// data throws a Fault.
//
// One of the render methods may be called, once. Its result has no gaps between rows, and lasts as
// long as this object.
class OpenImage {
 public:
  // Reads the header only, or takes it from the cache.
  OpenImage(Bytes file, const OpenOptions& options);

  Bytes file() const { return file_; }
  bool is_raw() const { return raw_.has_value(); }
  const Header& header() const { return header_; }
  // The size of the upright image.
  Size size() const { return turned_size(header_.size, orientation_); }

  // The EXIF orientation that rendering applies. orient() overrides the file's own.
  int orientation() const { return orientation_; }
  void orient(int orientation) { orientation_ = orientation; }

  // Decodes and frames the image, as interleaved 8-bit samples.
  Bytes render(const Framing& framing);
  // As render(), in floating point, for an image whose header is deep().
  std::span<const float> render_deep(const Framing& framing, DeepForm form);
  // Frames a mask. Its stored class numbers are never blended.
  std::span<const int32_t> render_classes(const Framing& framing, int32_t fill,
                                          MaskReading reading = {});

  // More scratch memory, which lasts as long as this object.
  Arena& arena() const { return *arena_; }

 private:
  Placement lay_out(const Framing& framing) const {
    return placement_of(framing, size(), orientation_);
  }
  // The two ways to render: with no filter, and with one.
  Pixels copy_window(const Framing& framing, const Placement& placement);
  Pixels resample(const Framing& framing, const Placement& placement);

  // Opens the file afresh, for one decode.
  Header open_decoder();
  // Gives at least the request's region, from the cache if it can. `shared` may be null.
  Pixels decode(const DecodeRequest& request, SharedDecodes* shared);
  Pixels decode_file(const DecodeRequest& request, SharedDecodes* shared);
  // Decodes the whole image, and adds it to the cache. Nothing if only a part of it can be decoded.
  std::optional<Pixels> decode_into_cache(const DecodeRequest& request, SharedDecodes* shared);
  // Decodes a region, and throws a Fault if the image would come out blank without its alpha.
  Pixels decode_picture(const Framing& framing, size_t shrink, Region region);
  // As decode_picture(), and then as 8-bit samples with the framing's channels and background. With
  // `weighted`, colours are premultiplied by alpha.
  Pixels decode_bytes(const Framing& framing, size_t shrink, Region region, bool weighted);
  // Whether the picture lies in the alpha channel alone, given pixels that were decoded without it.
  bool only_in_alpha(const Pixels& colors, uint32_t tolerance);

  struct Release {
    void operator()(ImageDecoder* decoder) const noexcept { decoder->close(); }
  };

  Bytes file_;
  Arena* arena_;
  SharedDecodes* shared_;
  CacheUse* cache_ = nullptr;  // Null unless there is a cache, and the file is encoded.
  Fingerprint content_;        // Known only with a cache.
  bool from_cache_ = false;
  std::optional<RawDecoder> raw_;
  std::unique_ptr<ImageDecoder, Release> decoder_;  // Null until the file is opened.
  Header header_;
  int orientation_ = 1;
};

}  // namespace fastread
