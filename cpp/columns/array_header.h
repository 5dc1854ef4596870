// Headers that other programs put before an array's numbers.
#pragma once

#include <string_view>

#include "base/bytes.h"

namespace fastread {

struct ArrayHeader {
  std::string_view format = {};  // Worded to follow "is". Empty for bare numbers.
  bool array_reads_it = false;   // Whether the Array feature reads that format.
};

ArrayHeader array_header(Bytes bytes);

}  // namespace fastread
