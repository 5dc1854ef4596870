// What a few evenly spaced rows tell about a whole table. Any thread may call these.
#pragma once

#include "table/table.h"

namespace fastread {

// A hash of the number of rows, the columns' names and types, and the values of up to 1024 rows. It
// does not depend on where the values lie or how they are chunked. Saved states hold it.
uint64_t table_fingerprint(const Table& table);

// A guess at the bytes of a row's values.
uint64_t table_row_bytes(const Table& table);

}  // namespace fastread
