#include "pipeline/rows.h"

#include "pipeline/downloads.h"

namespace fastread {

HeldRows::HeldRows(std::vector<HeldRecord> records, uint64_t key, uint64_t first_position)
    : records_(std::move(records)), key_(key), first_position_(first_position) {
  for (const HeldRecord& record : records_) bytes_ += record.ref.size;
}

void HeldRows::locate(size_t first, std::span<RecordRef> out) const {
  for (size_t i = 0; i < out.size(); ++i) out[i] = records_[first + i].ref;
}

std::unique_ptr<Rows> gather_rows(const Source& source, std::span<const uint64_t> numbers,
                                  const Poll& poll) {
  class Gathered final : public HeldRows {
   public:
    Gathered(std::vector<HeldRecord> records, std::span<const uint64_t> positions)
        : HeldRows(std::move(records), 0, 0), positions_(positions.begin(), positions.end()) {}
    uint64_t draws(size_t row) const override {
      return derive(key_for(0, 0, Draw::kRow), positions_[row]);
    }

   private:
    std::vector<uint64_t> positions_;
  };
  const uint64_t rows = source.rows(poll);
  if (std::ranges::any_of(numbers, [&](uint64_t number) { return number >= rows; })) {
    throw std::out_of_range("row number out of range");
  }
  return with_downloads(std::make_unique<Gathered>(source.gather(numbers, poll), numbers), source,
                        poll);
}

}  // namespace fastread
