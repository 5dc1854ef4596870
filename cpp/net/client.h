// The thread that runs transfers.
#pragma once

#include <memory>

#include "net/transfer.h"

namespace fastread {

// Thread-safe. Connections and DNS answers are kept for as long as it lives.
class Client {
 public:
  virtual ~Client() = default;

  // Transfers begin in the order of submission, as far as the limits on connections allow.
  virtual void submit(std::shared_ptr<Transfer> transfer) = 0;
  // Has it look again at the transfers that are held back or abandoned.
  virtual void nudge() = 0;
};

// Throws std::invalid_argument if this build has no libcurl.
std::unique_ptr<Client> make_client(std::shared_ptr<const HttpOptions> options);

bool has_libcurl();

}  // namespace fastread
