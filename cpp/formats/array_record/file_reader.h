// Reading an ArrayRecord file from start to end, and salvaging one.
#pragma once

#include <optional>

#include "formats/array_record/footer.h"

namespace fastread::riegeli {

// A server without ranges cannot give the postscript first, and a damaged file may have none. So
// the footer is known by its content when it comes, and is then compared with the chunks.
class FileReader final : public ChunkStream {
 public:
  FileReader(const RecordFile& file, uint64_t offset, uint64_t first_record, const Poll& poll,
             const ReadAhead& read_ahead);

  std::optional<uint64_t> next_size() override;
  Flaw read(MutableBytes payload) override;
  void skip() override;
  uint64_t offset() const override { return header_.offset; }
  bool met_damage() const override { return met_damage_; }

 private:
  enum class Expecting : uint8_t { kRecords, kPostscript, kEnd };

  // Takes the next chunk of any kind. False at the end of the file.
  bool advance();
  void take_chunk();
  // Takes the open chunk if it is the footer or the postscript, and says whether it was.
  bool take_ending();
  void compare_with_footer(FooterCounts counts);

  // Throws the fault, unless the file is salvaged. Then it starts a span of damage, if none is
  // open.
  void lose(const BrokenFile& fault);
  // Ends the open span of damage, if there is one, and reports it.
  void report_loss(uint64_t end);

  const RecordFile& file_;
  const bool verify_;
  const bool from_start_;
  const uint64_t records_end_;  // No footer lies before this offset.
  ChunkInput input_;
  ChunkHeader header_;
  ChunkRecords records_;
  bool deferred_ = false;  // Whether the input is still at header_, a chunk of one large record.
  Expecting expecting_ = Expecting::kRecords;
  bool ended_ = false;

  uint64_t records_seen_;
  uint64_t chunks_digest_ = 0;
  uint64_t footer_offset_ = 0;

  std::optional<Damage> lost_;
  bool met_damage_ = false;
};

}  // namespace fastread::riegeli
