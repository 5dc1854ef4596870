// Files that hold several arrays: NumPy's .npz, and WebDataset's .ten. Any thread may call these.
#pragma once

#include <string>
#include <vector>

#include "base/arena.h"

namespace fastread {

// One array of such a file, which must outlive it.
struct ArrayEntry {
  std::string name;
  Bytes header;
  Bytes data;
};

// How to read one kind of file. Both throw a Fault, worded to follow a key, for a malformed one.
struct ArrayFile {
  std::vector<ArrayEntry> (*entries)(Bytes file);
  // The array as a .npy file, in the memory of the arena or of its own file.
  Bytes (*as_npy)(const ArrayEntry& entry, Arena& arena);
};

// A ZIP archive of .npy files, stored or deflated. An array's name lacks ".npy".
extern const ArrayFile kNpzFile;
// Arrays are named by their positions, from "0".
extern const ArrayFile kTenFile;

}  // namespace fastread
