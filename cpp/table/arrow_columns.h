// Adding Arrow arrays to a table.
#pragma once

#include <optional>
#include <string>

#include "table/arrow_abi.h"
#include "table/table.h"

namespace fastread {

// Adds the columns of `chunks`, whose buffers must outlive the table. With a `name`, the chunks are
// one column of that name. Otherwise they must be record batches, or std::invalid_argument is
// thrown. A column whose type or arrays cannot be read is added with a `problem`.
//
// Arrow's C interface gives no buffer's size, so each must be as long as its array says.
void add_arrow_columns(Table& table, const ArrowSchema& schema,
                       std::span<const ArrowArray* const> chunks,
                       const std::optional<std::string>& name);

}  // namespace fastread
