// The values of a WebDataset sample.
#pragma once

#include "values/value_format.h"

namespace fastread {

// A key is an extension, "__key__", a part of a member as in "json/meta/width", or several of
// those with semicolons between them, of which the first that the sample has is read.
const ValueFormat& sample_format();

}  // namespace fastread
