// Reads an image's orientation from EXIF and XMP, as Pillow's exif_transpose does.
#pragma once

#include "base/bytes.h"

namespace fastread {

// Views into an image file, which must outlive them. Either may be empty. A plain value.
struct Metadata {
  Bytes exif = {};  // With or without its "Exif" prefix.
  Bytes xmp = {};

  // Takes the body of a JPEG's APP1 segment, which may hold EXIF or XMP.
  void add_segment(Bytes segment);

  // The orientation from 1 to 8, and 1 if there is no valid one. XMP counts only if EXIF has no
  // orientation tag.
  int orientation() const;
};

}  // namespace fastread
