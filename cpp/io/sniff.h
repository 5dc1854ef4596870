// Recognises files that are given as data but are something else, such as the error page of a
// failed download, so that errors can say so. Any thread may call these.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace fastread {

// The functions below need this much of a file's start.
inline constexpr size_t kSniffBytes = 512;

// The first bytes of an ArrayRecord or Riegeli file.
inline constexpr std::string_view kRiegeliSignature = "\x83\xaf\x70\xd1\x0d\x88\x4a\x3f";

// If `file` is a Git LFS pointer, HTML or XML, says so and gives the cure, worded to follow "is".
// Otherwise empty.
std::string_view describe_non_data(Bytes file);

// For a file that should be `expected`, such as "a TFRecord file", but is no data or is in another
// known format, says what it is and gives the cure, worded to follow "is". Otherwise empty.
std::string describe_other_format(Bytes file, std::string_view expected);

// Whether the bytes hold no control character other than white space.
bool is_text(Bytes bytes);

}  // namespace fastread
