// Files that lie where data should be: the text of a failed download, or another format.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace fastread {

inline constexpr size_t kImpostorBytes = 512;  // Enough of a file to tell.

// What the file is, and the cure, worded to follow "is". Empty if it is no known impostor.
std::string_view impostor(Bytes file);

// The format of a file that is given as TFRecords and is none, with a cure. It is worded to follow
// "is", and is empty for a file of no known format.
std::string foreign_format(Bytes file);

// No control character but white space.
bool is_text(Bytes bytes);

}  // namespace fastread
