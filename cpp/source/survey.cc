#include "source/survey.h"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_map>

#include "formats/record_stream.h"
#include "values/example.h"

namespace fastread {
namespace {

constexpr size_t kFilesAtOnce = 16;
constexpr uint64_t kMostBytes = 512 * kMiB;
constexpr size_t kGlimpseBytes = 256;
constexpr size_t kMostGlimpses = 500000;

void note(KeySurvey& survey, std::string_view key, Value feature) {
  if (feature.kind() != ValueKind::kNone) {
    if (survey.kind != ValueKind::kNone && survey.kind != feature.kind()) {
      throw Fault(
          concat("holds ", name_of(feature.kind()), " values here, but ", name_of(survey.kind),
                 " values in another record; write it with one type, or name the other "
                 "features yourself"),
          std::string(key));
    }
    survey.kind = feature.kind();
  }
  const size_t count = count_values(feature);
  survey.fewest = std::min(survey.fewest, count);
  survey.most = std::max(survey.most, count);
}

// Surveys the keys of one of an Example's two maps. It hashes them, since records may have
// thousands.
class KeyTally {
 public:
  // Of several values under one key in a record, the last one counts.
  void set(Bytes key, Value value) {
    key_.assign(as_text(key));
    auto& entry = *keys_.try_emplace(key_).first;
    if (!entry.second.value) in_record_.push_back(&entry);
    entry.second.value = value;
  }

  // Calls `note(survey, key, value)` for each key that was set since the last call.
  template <typename Note>
  void end_record(const Note& note) {
    for (auto* entry : in_record_) {
      Key& key = entry->second;
      note(key.survey, entry->first, std::exchange(key.value, std::nullopt).value_or(Value()));
      ++key.survey.seen;
    }
    in_record_.clear();
  }

  std::map<std::string, KeySurvey> sorted() const {
    std::map<std::string, KeySurvey> surveys;
    for (const auto& [name, key] : keys_) surveys[name] = key.survey;
    return surveys;
  }

 private:
  struct Key {
    KeySurvey survey;
    std::optional<Value> value;  // In the current record.
  };

  std::unordered_map<std::string, Key> keys_;
  std::vector<std::pair<const std::string, Key>*> in_record_;
  std::string key_;  // Kept, so that looking a key up allocates nothing.
};

Bytes verified_payload(const RecordFile& file, const RecordRef& record) {
  file.container().verify(record.bytes(), {});
  return file.container().payload(record.bytes(), record.offset).value_or(Bytes());
}

void note_record(KeyTally& features, KeyTally& lists, Bytes payload) {
  for_each_entry(payload, kFeaturesField, [&](Bytes entry) {
    expect_map_entry(entry);
    features.set(key_of(entry), Value::from_entry(entry));
  });
  for_each_entry(payload, kFeatureListsField,
                 [&](Bytes entry) { lists.set(key_of(entry), sequence_of(entry)); });
  features.end_record(note);
  lists.end_record([](KeySurvey& survey, std::string_view key, Value steps) {
    steps.for_each_step([&](Value step) { note(survey, key, step); });
  });
}

Glimpse glimpse_of(Value value) {
  std::string_view first;
  if (value.kind() == ValueKind::kBytes) read_values(value, std::span(&first, 1));
  Glimpse glimpse{value.kind(), count_values(value), std::string(first.substr(0, kGlimpseBytes))};
  if (value.form() != Value::Form::kText) return glimpse;
  for (const ValueKind kind : {ValueKind::kInt64, ValueKind::kFloat}) {
    try {
      const size_t count = count_values(read_as(value, kind, ""));
      if (count != 0) return {kind, count, glimpse.head};
    } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): the text is not of this kind.
    }
  }
  return glimpse;
}

Glimpses glimpse(const ValueFormat& format, Bytes payload) {
  KeyListing listing;
  format.list_keys(payload, listing);
  for (;;) {
    const KeySet keys{KeyTable({listing.values.begin(), listing.values.end()}), KeyTable({})};
    std::vector<Value> values(keys.values.size() + 1);
    std::array<Value, 1> sequences;
    const std::unique_ptr<ValueParser> parser = format.make_parser(keys);
    try {
      parser->parse(payload, {values, sequences});
    } catch (const Fault& fault) {
      // Such as a JSON list of mixed types, or the fields of a member that is not valid JSON.
      const std::string key = fault.key().value_or("");
      const auto is_field = [&](const std::string& other) { return other.starts_with(key + "/"); };
      if (std::erase_if(listing.values, is_field) == 0 && listing.values.erase(key) == 0) throw;
      continue;
    }
    Glimpses glimpses;
    for (size_t slot = 0; slot < keys.values.size(); ++slot)
      glimpses[keys.values.keys()[slot]] = glimpse_of(values[slot]);
    return glimpses;
  }
}

// Calls `visit(file, payload)` for up to `samples` records from the starts of the files, until it
// returns false.
void visit_sample(std::span<const RecordFile* const> files, uint64_t samples, const Poll& poll,
                  const std::function<bool(const RecordFile&, Bytes)>& visit) {
  uint64_t records = 0;
  uint64_t bytes = 0;
  const auto wants_more = [&] { return records < samples && bytes < kMostBytes; };
  // Each round takes every `stride`th file and reads them in turn; small files need more rounds.
  const size_t stride = ceil_div(files.size(), kFilesAtOnce);
  for (size_t first = 0; first < stride && wants_more(); ++first) {
    std::vector<std::unique_ptr<RecordStream>> streams;
    for (size_t i = first; i < files.size(); i += stride) {
      streams.push_back(std::make_unique<RecordStream>(*files[i], i, poll));
    }
    while (!streams.empty() && wants_more()) {
      poll();
      for (auto& stream : streams) {
        OwnedRecord record;
        if (!wants_more() || !stream->read(record)) {
          stream.reset();
          continue;
        }
        const RecordFile& file = *files[record.ref().file];
        try {
          if (!visit(file, verified_payload(file, record.ref()))) return;
        } catch (const Fault& fault) {
          throw fault.at(file.place(record.ref().offset, record.ref().number));
        }
        bytes += record.ref().size;
        ++records;
      }
      std::erase(streams, nullptr);
    }
  }
}

}  // namespace

std::vector<Glimpses> glimpse_records(const RecordFile& file, size_t records, const Poll& poll) {
  std::vector<Glimpses> found;
  try {
    for (RecordStream stream(file, 0, poll); found.size() < records; poll()) {
      OwnedRecord record;
      if (!stream.read(record)) break;
      found.push_back(glimpse(file.container().values(), verified_payload(file, record.ref())));
    }
  } catch (const Fault&) {
    return found;
  } catch (const DataError&) {
    return found;
  }
  return found;
}

std::vector<Glimpses> glimpse_sample(std::span<const RecordFile* const> files, uint64_t samples,
                                     const Poll& poll) {
  std::vector<Glimpses> found;
  size_t values = 0;
  visit_sample(files, samples, poll, [&](const RecordFile& file, Bytes payload) {
    values += found.emplace_back(glimpse(file.container().values(), payload)).size();
    return values < kMostGlimpses;
  });
  return found;
}

Survey survey_records(std::span<const RecordFile* const> files, uint64_t samples,
                      const Poll& poll) {
  Survey survey;
  KeyTally features;
  KeyTally lists;
  visit_sample(files, samples, poll, [&](const RecordFile& /*file*/, Bytes payload) {
    note_record(features, lists, payload);
    ++survey.records;
    return true;
  });
  survey.features = features.sorted();
  survey.lists = lists.sorted();
  for (auto& [key, feature] : survey.features) {
    if (feature.seen < survey.records) feature.fewest = 0;
  }
  return survey;
}

}  // namespace fastread
