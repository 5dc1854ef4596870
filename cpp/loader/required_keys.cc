#include "loader/required_keys.h"

#include <algorithm>

#include "source/record_source.h"

namespace fastread {
namespace {

constexpr uint64_t kMostRecordsSearched = 100'000;

// Calls `visit(payload)` for records of the files until it returns true, and returns how many it
// has read. Each file first gets an equal share, since files may hold different keys.
template <typename Visit>
uint64_t search_files(const FileSet& files, const Poll& poll, const Visit& visit) {
  uint64_t records = 0;
  for (const uint64_t share :
       {ceil_div(kMostRecordsSearched, files.size()), kMostRecordsSearched}) {
    records = 0;
    bool read_whole = true;
    for (size_t file = 0; file < files.size() && records < kMostRecordsSearched; ++file) {
      RecordStream stream(files[file], file, poll);
      const uint64_t end = std::min(records + share, kMostRecordsSearched);
      for (OwnedRecord record; records < end && stream.read(record); ++records, poll()) {
        try {
          const RecordRef& ref = record.ref();
          const auto payload = files[file].container().payload(ref.bytes(), ref.offset);
          if (payload && visit(*payload)) return records;
        } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): it is a bad row when it is read.
        }
      }
      read_whole &= records < end;
    }
    if (read_whole || files.size() == 1) break;
  }
  return records;
}

}  // namespace

RequiredKeys::RequiredKeys(const RecordStore& store, const KeySet& keys,
                           const WantedKeys::Demands& demands)
    : store_(store),
      keys_(keys),
      reads_keys_(demands.reads_keys),
      requirements_(demands.required),
      met_(requirements_.size()),
      all_found_(!reads_keys_) {
  const KeyListing* schema = reads_keys_ ? store.format().schema() : nullptr;
  if (schema == nullptr) return;
  const auto listed = [&](const WantedKeys::Key& key) { return schema->values.contains(key.name); };
  for (const WantedKeys::Requirement& requirement : requirements_) {
    if (std::ranges::any_of(requirement, listed)) continue;
    throw Fault(concat("is not among the columns ", schema->text(), "; check the key"),
                requirement.front().name)
        .at({std::string(store.name({}))});
  }
  all_found_ = true;
}

void RequiredKeys::note_each(RowValues row) const {
  const auto has = [&](const WantedKeys::Key& key) {
    const Bytes name = as_bytes(key.name);
    return key.is_sequence ? row.sequences[keys_.sequences.find(name)].present()
                           : row.values[keys_.values.find(name)].present();
  };
  bool all_met = true;
  for (size_t i = 0; i < requirements_.size(); ++i) {
    if (!met_[i] && std::ranges::any_of(requirements_[i], has)) met_[i] = true;
    all_met &= met_[i];
  }
  if (std::ranges::any_of(row.values.first(keys_.values.size()), &Value::present) ||
      std::ranges::any_of(row.sequences.first(keys_.sequences.size()), &Value::present))
    any_key_found_ = true;
  if (all_met && any_key_found_) all_found_ = true;
}

void RequiredKeys::expect_found(const Poll& poll) const {
  if (all_found_.load(std::memory_order_relaxed)) return;
  if (const auto* records = dynamic_cast<const RecordSource*>(&store_)) {
    const Verdict& verdict =
        verdict_.get([&] { return std::make_unique<Verdict>(search(*records, poll)); });
    if (verdict) throw DataError(*verdict);
  }
  all_found_ = true;
}

const WantedKeys::Requirement* RequiredKeys::first_unmet(const KeyListing& listing) const {
  const auto listed = [&](const WantedKeys::Key& key) {
    return (key.is_sequence ? listing.sequences : listing.values).contains(key.name);
  };
  for (size_t i = 0; i < requirements_.size(); ++i) {
    if (!met_[i] && std::ranges::none_of(requirements_[i], listed)) return &requirements_[i];
  }
  return nullptr;
}

RequiredKeys::Verdict RequiredKeys::search(const RecordSource& records, const Poll& poll) const {
  const FileSet& files = records.files(poll);
  const std::unique_ptr<ValueParser> parser = store_.format().make_parser(keys_);
  std::vector<Value> values(keys_.values.size() + 1);
  std::vector<Value> sequences(keys_.sequences.size() + 1);
  KeyListing listing;
  uint64_t searched = 0;
  try {
    // The listing shows a key that is there with no value. The parser finds one that is spelt in
    // another way than the listing has it, such as "jpg;png".
    searched = search_files(files, poll, [&](Bytes payload) {
      store_.format().list_keys(payload, listing);
      parser->release();
      parser->parse(payload, {values, sequences});
      note_each({values, sequences});
      return listing.size() != 0 && first_unmet(listing) == nullptr;
    });
  } catch (const DataError&) {
    return std::nullopt;  // The key may lie behind the damage, which reading will report.
  }

  const Place place{files[0].name()};
  if (listing.size() == 0 && !listing.if_none.empty()) return DataError(place, listing.if_none);
  const WantedKeys::Requirement* unmet = first_unmet(listing);
  // One source of a concat may have no records, which says nothing about the key.
  if (unmet == nullptr || searched == 0) return std::nullopt;
  return Fault(concat("is in none of ", searched, " records, which have ", listing.text(),
                      "; check the key, or pass default=() if it may be absent from all"),
               unmet->front().name)
      .at(place);
}

}  // namespace fastread
