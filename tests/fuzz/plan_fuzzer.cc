// A plan from a damaged graph is refused or works. Its sources are made, but never opened.
#include <random>

#include "loader/options.h"
#include "order/carried_loop.h"
#include "source/source.h"
#include "support.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace fastread {
namespace {

std::string mutated_bytes(std::string_view bytes, size_t room) {
  std::string out(bytes);
  out.resize(bytes.size() + room);
  out.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(out.data()), bytes.size(), out.size()));
  return out;
}

// Changes one field of one node and keeps the lengths around it right, as bytes alone seldom would.
std::string mutated_node(std::string_view node, std::mt19937& random) {
  try {
    const ExampleMap map(as_bytes(node));
    if (map.features.empty()) return mutated_bytes(node, 8);
    auto field = std::next(map.features.begin(), static_cast<int>(random() % map.features.size()));
    if (map.features.contains("columns") && random() % 4 != 0) field = map.features.find("columns");
    const auto& [key, feature] = *field;
    Ints numbers(count_values(feature));
    Texts texts(numbers.size());
    std::string text;
    if (feature.kind() == ValueKind::kBytes && !texts.empty()) {
      read_values(feature, std::span(texts));
      std::string_view& chosen = texts[random() % texts.size()];
      chosen = text = mutated_node(chosen, random);
    } else {
      if (feature.kind() == ValueKind::kInt64) read_values(feature, std::span(numbers));
      if (numbers.empty() || random() % 8 == 0) numbers.push_back(1);
      const auto power = static_cast<int64_t>(uint64_t{1} << random() % 64);
      numbers[random() % numbers.size()] = random() % 2 == 0
                                               ? power ^ -static_cast<int>(random() % 2)
                                               : static_cast<int>(random() % 8) - 2;
    }
    std::string out;
    for (const auto& [other, kept] : map.features) {
      Ints ints(kept.kind() == ValueKind::kInt64 ? count_values(kept) : 0);
      Texts strings(kept.kind() == ValueKind::kBytes ? count_values(kept) : 0);
      if (!ints.empty()) read_values(kept, std::span(ints));
      if (!strings.empty()) read_values(kept, std::span(strings));
      if (other != key)
        out += ints.empty() && !strings.empty() ? example({{other, strings}})
               : ints.empty()                   ? example({{other, {}}})
                                                : example({{other, ints}});
    }
    if (random() % 16 == 0) return out;
    return out + (text.empty() ? example({{key, numbers}}) : example({{key, texts}}));
  } catch (const Fault&) {
    return mutated_bytes(node, 8);
  }
}

}  // namespace

void fuzz(Bytes input) {
  static const std::string record = sample("data/record");
  try {
    const std::string whole = uncompressed_plan(as_text(input));
    const PlanNode plan = PlanNode::root(whole);
    const Batching batching = LoaderOptions(plan).batching;
    const Schedule schedule = schedule_from(batching, 1000, 0);
    check(schedule.steps() == 0 || batching.pads() ||
          schedule.share_of(schedule.step(0)).size() != 0);
    for (const PlanNode& source : plan.nodes("source")) make_source(source);
    read_with_columns(plan, std::array{as_bytes(record), as_bytes(record)});
  } catch (const std::invalid_argument&) {
  } catch (const DataError&) {
  }
}

}  // namespace fastread

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  const std::string plan = fastread::mutated_node(fastread::as_text({data, size}), random);
  if (seed % 8 == 0 || plan.size() > most) return LLVMFuzzerMutate(data, size, most);
  std::ranges::copy(plan, data);
  return plan.size();
}
