// What a build without libcurl has in its place.
#include <stdexcept>

#include "net/client.h"

#ifndef FASTREAD_HAS_CURL

namespace fastread {

std::unique_ptr<Client> make_client(std::shared_ptr<const HttpOptions> /*options*/) {
  throw std::invalid_argument(
      "this build of fastread cannot read URLs; install libcurl4-openssl-dev (or libcurl-devel), "
      "then install fastread again");
}

bool has_libcurl() { return false; }

}  // namespace fastread

#endif
