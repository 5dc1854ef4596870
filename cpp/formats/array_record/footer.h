// What ArrayRecord adds to Riegeli: a footer that lists the chunks, and a postscript that says
// where the footer is. Both are chunks of records. Any thread may call these.
#pragma once

#include <functional>
#include <optional>

#include "formats/array_record/chunk_records.h"

namespace fastread::riegeli {

// The first record of a footer.
struct FooterCounts {
  uint64_t chunks = 0;
  uint64_t records = 0;
};

// as_footer() and as_postscript() look at the first record of a chunk that has just been opened,
// and take nothing.
std::optional<FooterCounts> as_footer(ChunkRecords& records, const ChunkHeader& header);
// The footer's offset, if the chunk is a postscript.
std::optional<uint64_t> as_postscript(ChunkRecords& records, const ChunkHeader& header);

// Reads the entries of an open footer. Throws BrokenFile unless they rise, have room for their
// records, and add up to the counts.
void read_entries(ChunkRecords& records, const ChunkHeader& header, FooterCounts counts,
                  const std::function<void(const ChunkEntry&)>& visit);

// The footer of a file whose storage has ranges. The file and `poll` must outlive it.
class Footer {
 public:
  // Throws BrokenFile if the file has none, or one that is damaged.
  Footer(const RecordFile& file, const Poll& poll);

  const ChunkHeader& header() const { return header_; }
  FooterCounts counts() const { return counts_; }
  // Takes the entries out of the footer, and so works only once.
  void for_each_entry(const std::function<void(const ChunkEntry&)>& visit) {
    read_entries(records_, header_, counts_, visit);
  }

 private:
  ChunkRecords records_;
  ChunkHeader header_;
  FooterCounts counts_;
};

BrokenFile no_footer();
BrokenFile damaged_footer();
BrokenFile wrong_footer();

}  // namespace fastread::riegeli
