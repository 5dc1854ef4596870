// Starting downloads, and waiting for them.
#pragma once

#include "base/fork.h"
#include "base/parallel.h"
#include "net/client.h"

namespace fastread {

// Options, and the client that runs while anyone uses them. Thread-safe, and usable after a fork.
class Http {
 public:
  explicit Http(HttpOptions options);

  const HttpOptions& options() const { return *options_; }
  std::shared_ptr<Client> client() const;
  // What the key of a cached reply to `url` ends with. See cache_scope().
  const std::string& cache_scope(std::string_view url) const;

 private:
  friend class Downloader;

  std::shared_ptr<const HttpOptions> options_;
  std::vector<std::string> cache_scopes_;  // Of each bucket, and then of other URLs.
  // Guarded by global_mutex().
  mutable std::weak_ptr<Client> client_;
  mutable ProcessMark client_process_;
};

// Dropping it abandons the transfer. It may outlive its Downloader.
struct Abandon {
  std::shared_ptr<Transfer> shared;
  void operator()(Transfer* transfer) {
    transfer->abandon();
    shared.reset();
  }
};
using Download = std::unique_ptr<Transfer, Abandon>;

// One reader's downloads, which together hold about buffer_bytes at most.
class Downloader {
 public:
  // It shares the tally of `beside`, if that is given.
  explicit Downloader(const Http& http, const Downloader* beside = nullptr);
  Downloader(const Downloader&) = delete;
  Downloader& operator=(const Downloader&) = delete;
  ~Downloader() { nudge(); }

  Download start(Request request);
  Tally& tally() const { return *tally_; }
  // For after a transfer is hurried, taken from or dropped.
  void nudge() const { client_->nudge(); }
  // How many have this one's client.
  size_t readers() const { return static_cast<size_t>(client_.use_count()); }

  template <typename Ready>
  void wait(const Ready& ready, const Poll& poll) const {
    while (!tally_->progress.wait(ready, Clock::now() + kPollInterval)) poll();
  }

  // Hurries it, and waits until it is done.
  void await(Transfer& transfer, const Poll& poll) const;
  // Returns it done.
  Download fetch(Request request, const Poll& poll);

 private:
  std::shared_ptr<const HttpOptions> options_;
  std::shared_ptr<Client> client_;
  std::shared_ptr<Tally> tally_;
};

}  // namespace fastread
