// A column turns one feature of the plan into tensors. docs/extending.md shows how to add one.
#pragma once

#include <memory>

#include "base/registry.h"
#include "columns/framings.h"
#include "columns/staging.h"
#include "columns/tile.h"
#include "columns/wanted_keys.h"
#include "image/pixel_cache.h"
#include "image/shared_decodes.h"
#include "kernels/known_crcs.h"
#include "plan/plan.h"

namespace fastread {

// What columns work with on one thread, while it fills one part of a batch.
struct ColumnContext {
  ColumnMemory memory;
  // Holds the strings that bytes tensors point to, until the batch is dropped.
  StringArena& strings;
  std::vector<int64_t> scratch = {};
  std::vector<std::string_view> files = {};  // Scratch, for the images of one value.
  Tensor tile_scalars = {};  // Scratch space, with room for a number for each row of a tile.
  Framings framings = {};
  SharedDecodes decodes = {};
  CacheUse cache = {};
  KnownCrcs* crcs = nullptr;  // During add(), for the checksums of parts of the tile's records.
  std::string_view first_row = {};  // Where the row that decided the batch's shapes is, for errors.
};

// A Reader owns it. It is immutable, since all that belongs to a batch is in the arguments. Bad
// data throws a Fault.
//
// For each batch, begin() is called once; then add() for every tile, on many threads at once; then
// finish() once. `out` is the column's own outputs.
class Column {
 public:
  virtual ~Column() = default;

  virtual size_t outputs() const { return 1; }
  // How many lists of lengths it keeps in its Staging. With none, each output has one entry for
  // each row, and the loader removes the entries of skipped rows.
  virtual size_t ragged_levels() const { return 0; }
  // Output bytes for each row, where the plan alone decides that; otherwise 0.
  virtual size_t row_bytes() const { return 0; }
  // Whether it calls RecordStore::row_number(), for which the files must be counted.
  virtual bool needs_row_numbers() const { return false; }
  // Whether the batch's first row decides the shape for all.
  virtual bool needs_first_row() const { return false; }
  // Whether it reads ColumnContext::framings, and so must run after the image columns.
  virtual bool follows_image() const { return false; }
  // How a user can make the outputs smaller, besides with fewer rows. It may be empty.
  virtual std::string_view memory_cure() const { return {}; }

  // Gives the outputs their types and shapes, and allocates those whose size is known. `first_row`
  // is empty unless some column needs it and the batch has one.
  virtual void begin(std::span<Tensor> out, size_t rows, const Tile& first_row,
                     ColumnContext& context) const = 0;
  // Writes the tile's rows into the outputs, or appends them to `staging`.
  virtual void add(std::span<const Tensor> out, const Tile& tile, Staging& staging,
                   ColumnContext& context) const = 0;
  // Joins what the batch's parts have staged.
  virtual void finish(std::span<Tensor> /*out*/, std::span<Staging* const> /*parts*/,
                      ColumnMemory& /*memory*/) const {}
};

// Makes the column that a plan's node describes, and notes the keys that it reads.
std::unique_ptr<Column> make_column(const PlanNode& plan, WantedKeys& keys);

struct ColumnType {
  std::unique_ptr<Column> (*make)(const PlanNode&, WantedKeys&);
  std::string_view fields;  // That its node may have, separated by spaces.
};

template <typename Class>
std::unique_ptr<Column> construct_column(const PlanNode& plan, WantedKeys& keys) {
  return std::make_unique<Class>(plan, keys);
}

// Registers a column under the `kind` that its node gives.
using ColumnKind = Registration<ColumnType>;

}  // namespace fastread
