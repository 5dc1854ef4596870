// Reading a COCO JSON file into columns. Any thread may call these.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "io/byte_stream.h"
#include "net/downloader.h"

namespace fastread {

// An id as it is written, except that a number such as 7.0 is "7".
struct CocoId {
  std::string text;
  bool is_string = false;
};

struct CocoImage {
  CocoId id;
  std::string file_name;  // One of the two may be empty.
  std::string url;
  std::array<int64_t, 2> size{};  // Width and height, or zeros unless both are given.
};

struct CocoCategory {
  CocoId id;
  std::string name;
};

// The images and categories are in the file's order, and so are the annotations of each image.
struct CocoFile {
  std::vector<CocoImage> images;
  std::vector<CocoCategory> categories;

  // Image `i` has the annotations from row_splits[i] up to row_splits[i + 1].
  std::vector<int64_t> row_splits;
  std::vector<float> boxes;            // Four for each annotation, as they are written.
  std::vector<int64_t> categories_of;  // Positions in `categories`.
  std::vector<int64_t> crowds;
};

// Throws a DataError that blames `name`, and the entry that is at fault.
CocoFile parse_coco(ByteStream& input, const std::string& name, const Poll& poll);

// Parses a file, which may be compressed. `path` is a URL if there is `http`.
CocoFile read_coco(const std::string& path, const Http* http, const Poll& poll);

}  // namespace fastread
