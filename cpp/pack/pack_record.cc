#include "pack/pack_record.h"

#include <algorithm>
#include <numeric>

#include "base/repeat.h"

namespace fastread {

class PackRecord::Parser final : public ValueParser {
 public:
  Parser(const PackRecord& format, const KeySet& keys) : format_(format), keys_(keys) {}

  void parse(Bytes record, RowValues out) override {
    std::ranges::fill(out.values, Value());
    std::ranges::fill(out.sequences, Value());
    for (const Array& array : format_.arrays_) {
      out.values[keys_.values.find(as_bytes(array.name))] = {
          ValueKind::kBytes, Value::Form::kRun,
          record.subspan(array.offset, format_.length_ * array.pad.size())};
    }
  }

 private:
  const PackRecord& format_;
  const KeySet& keys_;
};

PackRecord::PackRecord(const PlanNode& plan, uint32_t length) : length_(length) {
  const std::vector<std::string_view> names = plan.texts("names");
  const std::vector<std::string_view> pads = plan.texts("pads");
  const std::vector<std::string_view> separators = plan.texts("separators");
  if (names.empty() || pads.size() != names.size() ||
      (!separators.empty() && separators.size() != names.size()))
    throw_bad_plan("names");
  for (size_t i = 0; i < names.size(); ++i) {
    if (pads[i].empty() || pads[i].size() > sizeof(int64_t)) throw_bad_plan("pads");
    if (!separators.empty() && separators[i].size() != pads[i].size()) throw_bad_plan("separators");
    add_array(names[i], pads[i], separators.empty() ? "" : separators[i]);
  }
  const std::string zero(sizeof(int32_t), '\0');
  add_array("segment_ids", zero, "");
  add_array("positions", zero, "");
}

void PackRecord::add_array(std::string_view name, std::string_view pad,
                           std::string_view separator) {
  arrays_.push_back({std::string(name), std::string(pad), std::string(separator), size_});
  size_ += ceil_div(length_ * pad.size(), kCacheLine) * kCacheLine;
}

void PackRecord::write_frame(MutableBytes record, std::span<const Piece> pieces,
                             std::span<const uint32_t> document_lengths) const {
  auto* const segment_ids = reinterpret_cast<int32_t*>(token(record, fields(), 0));
  auto* const positions = reinterpret_cast<int32_t*>(token(record, fields() + 1, 0));
  size_t end = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece piece = pieces[i];
    std::fill_n(segment_ids + end, piece.count, static_cast<int32_t>(i + 1));
    std::iota(positions + end, positions + end + piece.count, 0);
    end += piece.count;
    if (uint64_t{piece.first} + piece.count <= document_lengths[i]) continue;
    for (size_t field = 0; field < fields(); ++field)
      copy_bytes(as_bytes(arrays_[field].separator), token(record, field, end - 1));
  }
  for (size_t i = 0; i < arrays_.size(); ++i)
    fill_with(as_bytes(arrays_[i].pad), {token(record, i, end), token(record, i, length_)});
}

std::unique_ptr<ValueParser> PackRecord::make_parser(const KeySet& keys) const {
  return std::make_unique<Parser>(*this, keys);
}

void PackRecord::list_keys(Bytes /*record*/, KeyListing& listing) const {
  for (const Array& array : arrays_) listing.values.insert(array.name);
}

}  // namespace fastread
