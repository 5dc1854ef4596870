// The record that holds one pack: an array for each feature, the segment ids and the positions.
#pragma once

#include "pack/packing.h"

namespace fastread {

// Lays records out, and is their format: each array is one byte string, under its name. A
// PackSource owns it. Immutable.
class PackRecord final : public ValueFormat {
 public:
  // `plan` is the pack's node. A *field* is one of its features, in the order of their columns.
  PackRecord(const PlanNode& plan, uint32_t length);

  size_t size() const { return size_; }
  size_t fields() const { return arrays_.size() - 2; }
  size_t element_size(size_t field) const { return arrays_[field].pad.size(); }
  bool has_separator() const { return !arrays_[0].separator.empty(); }

  // Where token `at` of a field goes.
  uint8_t* token(MutableBytes record, size_t field, size_t at) const {
    return &record[arrays_[field].offset] + at * element_size(field);
  }
  // Writes all that is not a document's own token: separators, segment ids, positions and padding.
  // `record` must be aligned for int32.
  void write_frame(MutableBytes record, std::span<const Piece> pieces,
                   std::span<const uint32_t> document_lengths) const;

  std::unique_ptr<ValueParser> make_parser(const KeySet& keys) const override;
  void list_keys(Bytes record, KeyListing& listing) const override;

 private:
  struct Array {
    std::string name;
    std::string pad;        // One element.
    std::string separator;  // One element, or empty.
    size_t offset;
  };
  class Parser;

  void add_array(std::string_view name, std::string_view pad, std::string_view separator);

  uint32_t length_;
  std::vector<Array> arrays_;
  size_t size_ = 0;
};

}  // namespace fastread
