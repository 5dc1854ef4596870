// Decoding one JPEG with libjpeg-turbo's Huffman decoder and with ours.
#pragma once

#include <list>

#include "base/hash.h"
#include "decoded_text.h"
#include "image/codecs/jpeg.h"
#include "image/huffman/entry_points.h"
#include "kernels/jpeg_kernels.h"

namespace fastread {

// Returns the pixels of a region and scale that `key` picks at random, or else the error's message.
// Key 0 picks the whole image. With `uncropped`, the whole image is decoded and the region is cut
// from it.
inline std::string decoded_by(ImageDecoder& decoder, Bytes file, uint64_t key, size_t most_pixels,
                              bool uncropped = false) {
  Arena arena;
  return decoded_or_error(decoder, file, most_pixels, arena, [&](Size stored) {
    const auto draw = [&](size_t bound) {
      return key == 0 ? 0 : below(key = derive(key, 0), bound);
    };
    const size_t shrink = draw(2) == 0 ? 1 : size_t{2} << draw(3);
    const size_t width = ceil_div(stored.width, shrink);
    const size_t height = ceil_div(stored.height, shrink);
    Region region{draw(width), draw(height)};
    region.right = width - draw(width - region.left) * draw(2);
    region.bottom = height - draw(height - region.top) * draw(2);
    const Pixels pixels = decoder.decode(
        {shrink, uncropped ? Region{0, 0, width, height} : region, draw(4) == 1 ? 1U : 3U}, arena);
    return rows_of(pixels, region);
  });
}

inline ImageDecoder& libjpeg_alone() {
  static const auto decoder = jpeg_decoder_with(Huffman::kLibrary, jpeg_kernels(), nullptr);
  return *decoder;
}

// With each instruction set, our decoder meets the file three times: with no entry points, with
// those of one region, and with those of two.
inline bool decoders_agree(Bytes file, uint64_t key, size_t most_pixels) {
  const std::array keys{key, derive(key, 1), key};
  std::array<std::string, keys.size()> expected;
  for (size_t i = 0; i < keys.size(); ++i)
    expected[i] = decoded_by(libjpeg_alone(), file, keys[i], most_pixels);

  // The decoders are reused from file to file, as a worker's are. Each set has a store of its own.
  struct Ours {
    explicit Ours(const Kernels* set)
        : decoder(jpeg_decoder_with(Huffman::kOurs, jpeg_kernels(*set),
                                    has_fingerprints() ? &*store : nullptr)) {}
    std::optional<huffman::EntryPointStore> store{SharedMemory::unnamed(32 * kMiB)};
    std::unique_ptr<ImageDecoder> decoder;
  };
  static const std::vector sets = supported_kernels();
  static std::list<Ours> all(sets.begin(), sets.end());
  for (Ours& ours : all) {
    if (ours.store->bytes() > 16 * kMiB) ours.store.emplace(SharedMemory::unnamed(32 * kMiB));
    for (size_t i = 0; i < keys.size(); ++i) {
      if (decoded_by(*ours.decoder, file, keys[i], most_pixels) != expected[i]) return false;
    }
  }
  return true;
}

}  // namespace fastread
