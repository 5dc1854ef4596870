// The parsers of .npy files and serialized tensors.
#include <algorithm>
#include <vector>

#include "support.h"
#include "values/stored_array.h"

void fastread::fuzz(Bytes input) {
  constexpr size_t kMostUnpacked = 4096;
  try {
    const StoredArray array = parse_array(input);
    size_t elements = 1;
    for (const int64_t dim : array.shape()) elements *= static_cast<size_t>(dim);
    check(elements == array.elements);

    const size_t count = std::min(elements, kMostUnpacked);
    std::vector<uint8_t> whole(count * size_of(array.dtype));
    std::vector<uint8_t> half(count / 2 * size_of(array.dtype));
    array.unpack(count, whole.data());
    array.unpack(count / 2, half.data());
    check(std::ranges::equal(half, Bytes(whole).first(half.size())));
    if (array.is_plain()) check(std::ranges::equal(whole, array.data.first(whole.size())));
  } catch (const Fault&) {
    return;
  }
}
