#include <gtest/gtest.h>
#include <zlib.h>

#include <array>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "frames.h"
#include "scratch.h"
#include "values/example_map.h"
#include "writing/record_writer.h"

namespace fastread::writing {
namespace {

template <typename T>
FeatureValues view_of(std::span<const T> values, DType dtype) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size(), sizeof(T), dtype};
}

// Rows with integers of every length, under keys of every length that matters to the encoder.
struct Table {
  explicit Table(size_t rows) {
    std::mt19937_64 random(rows);
    const auto integer = [&] { return static_cast<int64_t>(random()) >> random() % 64; };
    for (size_t row = 0; row < rows; ++row) {
      integers.push_back(integer());
      floats.push_back(static_cast<float>(integer()));
      texts.emplace_back(std::string_view(filler).substr(0, random() % filler.size()));
      for (size_t i = random() % 30; i > 0; --i) tokens.push_back(integer());
      splits.push_back(static_cast<int64_t>(tokens.size()));
    }
  }

  std::vector<BatchColumn> columns() const {
    std::vector<BatchColumn> all;
    for (const std::string& key : keys) {
      all.emplace_back(key, NumberMatrix{view_of(std::span(integers).first(1), DType::kInt64),
                                         integers.size(), sizeof(int64_t)});
    }
    all.emplace_back("x", NumberMatrix{view_of(std::span(floats).first(1), DType::kFloat32),
                                       floats.size(), sizeof(float)});
    all.emplace_back("tokens", view_of(std::span(tokens), DType::kInt64), splits);
    std::vector<FeatureValues> rows;
    rows.reserve(texts.size());
    for (const std::string_view& text : texts)
      rows.push_back(view_of(std::span(&text, 1), DType::kBytes));
    all.emplace_back("text", rows);
    return all;
  }

  // From the plain encoder that plans use.
  std::string frame(size_t row) const {
    std::vector<std::pair<std::string_view, ValueList>> features;
    features.reserve(keys.size() + 3);
    for (const std::string& key : keys) features.emplace_back(key, std::span(&integers[row], 1));
    features.emplace_back("x", std::span(&floats[row], 1));
    features.emplace_back(
        "tokens", std::span(tokens.begin() + splits[row], tokens.begin() + splits[row + 1]));
    features.emplace_back("text", std::vector{texts[row]});
    return make_frame(as_bytes(encode_example(features)));
  }

  std::array<std::string, 5> keys{"", std::string(22, 'a'), std::string(23, 'b'),
                                  std::string(54, 'c'), std::string(55, 'd')};
  std::string filler = std::string(300, 'f');
  std::vector<int64_t> integers, tokens, splits{0};
  std::vector<float> floats;
  std::vector<std::string_view> texts;
};

class Writing : public WithScratch {
 protected:
  RecordWriter writer(size_t shards, Compression compression, size_t threads) const {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directory(folder);
    return {OutputFiles(folder, shards, /*durable=*/shards == 3), compression, threads};
  }

  // zlib reads a plain file as it is.
  std::string shard(size_t number) const {
    gzFile file = gzopen((folder + "/" + std::to_string(number)).c_str(), "rb");
    std::string contents(8 * kMiB, '\0');
    const int size = gzread(file, contents.data(), static_cast<unsigned>(contents.size()));
    EXPECT_EQ(gzclose(file), Z_OK);
    return contents.substr(0, static_cast<size_t>(size));
  }
};

TEST_F(Writing, BatchesAndSingleRecordsGiveThePlainEncodersBytes) {
  const Table table(3000);
  for (const size_t shards : {1U, 3U}) {
    std::vector<std::string> expected(shards);
    for (size_t row = 0; row < 6000; ++row) expected[row % shards] += table.frame(row % 3000);
    for (const Compression compression : {Compression::kNone, Compression::kGzip}) {
      RecordWriter records = writer(shards, compression, shards + 1);
      std::vector<BatchColumn> columns = table.columns();
      records.add_batch(columns, never_interrupt);
      for (size_t row = 0; row < 3000; ++row) {
        std::vector<NamedValues> features;
        features.reserve(columns.size());
        for (const BatchColumn& column : columns)
          features.push_back({column.key(), column.row(row)});
        records.add_frame(records.encode(features), never_interrupt);
      }
      records.finish(never_interrupt);
      for (size_t i = 0; i < shards; ++i) EXPECT_TRUE(shard(i) == expected[i]) << i;
    }
  }
}

TEST_F(Writing, EveryDtypeIsReadFromAnyAddressAndBackwards) {
  for (auto number = uint8_t{0}; number < static_cast<uint8_t>(DType::kBytes); ++number) {
    const auto dtype = static_cast<DType>(number);
    const size_t size = size_of(dtype);
    const std::vector<uint8_t> zeros(1 + 20 * size);
    const FeatureValues last{&zeros[1 + 19 * size], 1, 0, dtype};
    std::vector<BatchColumn> columns;
    columns.emplace_back("x", NumberMatrix{last, 20, -static_cast<ptrdiff_t>(size)});
    RecordWriter records = writer(20, Compression::kNone, 1);
    records.add_batch(columns, never_interrupt);
    records.finish(never_interrupt);
    const std::array<float, 1> real{};
    const std::array<int64_t, 1> integer{};
    const std::pair<std::string_view, ValueList> feature(
        "x", is_float(dtype) ? ValueList(std::span(real)) : ValueList(std::span(integer)));
    EXPECT_EQ(shard(19), make_frame(as_bytes(encode_example({&feature, 1})))) << name_of(dtype);
  }
}

TEST_F(Writing, ARefusalLeavesTheWriterWholeAndAFailedWriteBreaksIt) {
  const Table table(5000);
  RecordWriter records = writer(2, Compression::kNone, 4);
  const std::vector<int64_t> falling{0, 2, 1};
  EXPECT_THROW(BatchColumn("x", view_of(std::span(falling).first(1), DType::kInt64), falling),
               Refusal);
  std::vector<BatchColumn> columns = table.columns();
  columns.emplace_back("short", std::vector<FeatureValues>(1));
  EXPECT_THROW(records.add_batch(columns, never_interrupt), Refusal);
  EXPECT_FALSE(records.is_broken());
  columns.pop_back();
  std::filesystem::remove(folder + "/1");
  EXPECT_THROW(records.add_batch(columns, never_interrupt), std::system_error);
  EXPECT_TRUE(records.is_broken());
}

}  // namespace
}  // namespace fastread::writing
