// Which keys a sample of records has, and what they hold. A *survey* sums up Examples, and a
// *glimpse* shows the values of one record of any container.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/parallel.h"
#include "formats/record_file.h"
#include "values/value.h"

namespace fastread {

struct KeySurvey {
  ValueKind kind = ValueKind::kNone;  // kNone if it never had a list.
  // The fewest and most values in a record, or in a step of a feature list.
  size_t fewest = SIZE_MAX;
  size_t most = 0;
  uint64_t seen = 0;  // In how many records.
};

struct Survey {
  uint64_t records = 0;
  std::map<std::string, KeySurvey> features;
  std::map<std::string, KeySurvey> lists;
};

// Reads up to `samples` records from the starts of files spread over the list. A record that is no
// Example, or a key that holds two kinds, throws DataError.
Survey survey_records(std::span<const RecordFile* const> files, uint64_t samples, const Poll& poll);

// The start of one value of a record. Text that can be read as numbers counts as those numbers.
struct Glimpse {
  ValueKind kind = ValueKind::kNone;
  size_t count = 0;
  std::string head;  // The first bytes of the first string: enough to tell an image's format.
};

// The values of one record, by key. Those that no feature can read are left out.
using Glimpses = std::map<std::string, Glimpse>;

// For each of a file's first `records`. It stops early at a record that is damaged or malformed.
std::vector<Glimpses> glimpse_records(const RecordFile& file, size_t records, const Poll& poll);

// For each of the records that survey_records() would read. Damage throws DataError.
std::vector<Glimpses> glimpse_sample(std::span<const RecordFile* const> files, uint64_t samples,
                                     const Poll& poll);

}  // namespace fastread
