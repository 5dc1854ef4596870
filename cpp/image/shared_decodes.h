// Whole decoded images, kept so that all the features and copies that read one value decode it
// once.
#pragma once

#include <vector>

#include "image/codecs/codec.h"

namespace fastread {

// It keeps the pixels in memory of the calling thread, so it must stay on that thread, and only one
// may be in use there between two calls of clear().
class SharedDecodes {
 public:
  // Must be called before another file can lie at the address of one that was decoded.
  void clear() { entries_.clear(); }

  // The whole of `file`, at the request's scale and with its channels. `decoder` has the file open,
  // and `size` is the stored one. The pixels must not be changed, and last until the next call.
  Pixels decode(Bytes file, Size size, DecodeRequest request, ImageDecoder& decoder);

 private:
  struct Entry {
    const uint8_t* file;
    size_t shrink;
    size_t channels;
    bool as_stored;
    Pixels pixels;
  };

  std::vector<Entry> entries_;
  size_t bytes_ = 0;  // Of all the entries' pixels.
};

}  // namespace fastread
