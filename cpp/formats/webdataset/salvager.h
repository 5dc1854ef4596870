// Finding the whole samples of a damaged tar. Row order depends on which those are, so the rules
// never change. docs/formats.md states them.
#pragma once

#include "formats/record_file.h"

namespace fastread {

// Container::salvage() for tars. Storage that fails still throws a Fault. `file` and `poll` must
// outlive the salvager, which is for one thread.
std::unique_ptr<Salvager> salvage_samples(const RecordFile& file, uint64_t offset, const Poll& poll,
                                          const ReadAhead& read_ahead);

}  // namespace fastread
