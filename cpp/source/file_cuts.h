// Which records of its files a RecordSource has, if it does not have them all.
#pragma once

#include <string>
#include <vector>

#include "order/file_slices.h"

namespace fastread {

// What a plan says of its files' records beforehand. A RecordSource owns it. Immutable.
struct FileCuts {
  // A run of records for each file, as a slice of a TFDS split has. Empty if every file is whole.
  std::vector<FileSlice> slices;
  // The metadata file that gave the counts, for errors. Empty if the user gave them.
  std::string counts_from;
};

}  // namespace fastread
