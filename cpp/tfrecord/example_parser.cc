#include "tfrecord/example_parser.h"

#include <algorithm>

namespace fastread {

void ExampleParser::parse(Bytes record, Feature* features, Bytes* lists) const {
  if (keys_.size() == 0 && list_keys_.size() == 0) return;
  std::fill_n(features, keys_.size(), Feature());
  std::fill_n(lists, list_keys_.size(), Bytes());
  while (!record.empty()) {
    const Field field = take_field(record);
    if (field.is_delimited(kFeaturesField)) {
      parse_features(field.value, features);
    } else if (field.is_delimited(kFeatureListsField) && list_keys_.size() != 0) {
      for_each_delimited(field.value, 1,
                         [&](Bytes entry) { lists[list_keys_.find(key_of(entry))] = entry; });
    }
  }
}

void ExampleParser::parse_features(Bytes map, Feature* features) const {
  const uint8_t* at = map.data();
  const uint8_t* const end = at + map.size();
  while (at < end) {
    // Every writer encodes a short feature with one run of n bytes, under a key of k, as
    //   0A k+n+8  0A k key  12 n+4  kind n+2  0A n run
    // which two loads can check.
    if (end - at >= 12) {
      const auto head = load<uint32_t>(at);
      const size_t size = head >> 8 & 0xff;
      const size_t key_size = head >> 24;
      const size_t run_size = size - key_size - 8;
      if ((head & 0x00ff80ff) == 0x000a000a && key_size != 0 && run_size - 1 < 0x80 &&
          size + 2 <= static_cast<size_t>(end - at)) {
        const uint8_t* run = at + key_size + 10;
        // Whatever differs from a bytes list must be the field number of another kind.
        const uint64_t rest =
            (load<uint64_t>(run - 8) >> 16) - 0x000a020a0412 - run_size * 0x010001000100;
        if (const uint64_t kind = std::rotr(rest, 19); kind < 3) [[likely]] {
          features[keys_.find_padded({at + 4, key_size})] =
              Feature(static_cast<Kind>(kind + 1), Feature::Form::kRun, {run, run_size});
          at += size + 2;
          continue;
        }
      }
    }
    Bytes rest(at, end);
    if (const Field field = take_field(rest); field.is_delimited(1)) {
      const size_t slot = keys_.find(key_of(field.value));
      if (slot < keys_.size()) features[slot] = Feature::from_entry(field.value);
    }
    at = rest.data();
  }
}

}  // namespace fastread
