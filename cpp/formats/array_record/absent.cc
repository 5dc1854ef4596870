// Stands in for the rest of this folder in a build without its libraries.
#include <stdexcept>

#include "formats/container.h"

#ifndef FASTREAD_HAS_ARRAY_RECORD

namespace fastread {
namespace {

const Container& refuse_array_records() {
  throw std::invalid_argument(
      "this build of fastread cannot read ArrayRecord files; install libhighwayhash-dev, "
      "libzstd-dev, libbrotli-dev and libsnappy-dev, then install fastread again");
}

const ContainerKind kNoArrayRecords("array_records", refuse_array_records);

}  // namespace
}  // namespace fastread

#endif
