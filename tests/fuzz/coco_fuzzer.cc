// The parser of COCO files, and the streaming JSON reader beneath it.
#include <algorithm>

#include "coco/coco_file.h"
#include "support.h"

void fastread::fuzz(Bytes input) {
  MemoryStream stream(input);
  try {
    const CocoFile file = parse_coco(stream, "fuzzed", [] {});
    const size_t boxes = file.crowds.size();
    check(file.row_splits.size() == file.images.size() + 1);
    check(std::ranges::is_sorted(file.row_splits) && file.row_splits.front() == 0);
    check(file.row_splits.back() == static_cast<int64_t>(boxes));
    check(file.boxes.size() == 4 * boxes && file.categories_of.size() == boxes);
    for (const int64_t category : file.categories_of)
      check(category >= 0 && category < std::ssize(file.categories));
  } catch (const DataError&) {
    return;
  }
}
