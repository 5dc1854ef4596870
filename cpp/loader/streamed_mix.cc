#include "loader/streamed_mix.h"

namespace fastread {
namespace {

// Null if the member has random access, or can only have it through a copy.
const RecordSource* records_to_stream(const Source& member, const LoaderOptions& options,
                                      const Poll& poll) {
  const Source* base = member.whole_base();
  const RecordSource* records = base != nullptr ? as_record_source(*base) : nullptr;
  return records != nullptr && is_streamed(*records, options, poll) ? records : nullptr;
}

}  // namespace

StreamedMix::StreamedMix(const Reader& reader, const LoaderOptions& options, const Poll& poll) {
  const Mixture* mix = reader.order().mixture();
  if (reader.branches().size() != 1 || (mix == nullptr && reader.has_order())) return;
  const Inputs members = reader.source().members();
  std::vector<Part> of_member;
  for (uint32_t store = 0; const SharedSource& member : members) {
    of_member.push_back({records_to_stream(*member, options, poll), store});
    store += static_cast<uint32_t>(member->stores().size());
  }
  if (std::ranges::none_of(of_member, &Part::records) || reader.epoch_rows(poll) == 0) return;

  std::vector<uint64_t> first_rows{0};
  for (const SharedSource& member : members)
    first_rows.push_back(first_rows.back() + member->rows(poll));
  in_turn_ = mix == nullptr && !options.shuffle;
  mixture_ =
      (mix != nullptr ? *mix : Mixture(first_rows.back())).cut_at(first_rows, !options.shuffle);

  std::vector<bool> streamed(members.size());
  for (const Mixture::Part& part : mixture_.parts()) {
    parts_.emplace_back();
    if (part.order || part.rows == 0) continue;
    const size_t member = find_range(first_rows, part.first_row);
    if (part.rows != first_rows[member + 1] - first_rows[member]) throw_bad_plan("base_rows");
    parts_.back() = of_member[member];
    streamed[member] = of_member[member].records != nullptr;
  }
  if (std::ranges::none_of(parts_, &Part::records)) parts_.clear();
  for (size_t i = 0; i < members.size(); ++i) {
    if (!streamed[i] && first_rows[i] != first_rows[i + 1]) indexed_.push_back(members[i].get());
  }
}

void StreamedMix::build_index(const Poll& poll) const {
  for (const Source* source : indexed_) source->build_index(poll);
}

uint64_t StreamedMix::mean_indexed_row_bytes() const {
  uint64_t bytes = 0;
  for (const Source* source : indexed_) bytes += source->mean_row_bytes() / indexed_.size();
  return bytes;
}

}  // namespace fastread
