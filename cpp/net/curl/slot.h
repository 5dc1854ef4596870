// One easy handle, which carries one attempt after another.
#pragma once

#include <array>

#include "net/curl/api.h"
#include "net/transfer.h"

namespace fastread {

// The scheme, host and port of a URL, as libcurl reads them.
struct Origin {
  // Throws a Fault unless it is a sound http or https URL.
  explicit Origin(const std::string& url);

  std::string scheme;
  std::string host;
  std::string port;
};

// The certificates that the environment names, or else the system's.
struct Authorities {
  Authorities();

  std::string file;
  std::string folder;
};

class Slot {
 public:
  Slot(const HttpOptions& options, const Authorities& authorities, std::function<void()> on_pause);
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() = default;

  CURL* handle() const { return easy_.get(); }

  // Sets the handle up for the transfer's next attempt. The transfer must outlive that.
  void begin(Transfer& transfer);
  bool paused() const { return paused_; }
  void resume();
  // Before the handle is used again.
  Ending ending(CURLcode result);

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl().easy_setopt(handle(), option, value);
  }
  void set_security(const Attempt& attempt);
  void add_header(std::string line);
  void receive_header(std::string_view line);
  size_t receive(Bytes data);
  curl_socket_t open_socket(const curl_sockaddr& address);
  Ending replied();

  const HttpOptions& options_;
  const Authorities& authorities_;
  std::function<void()> on_pause_;
  CurlEasy easy_;
  CurlList headers_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  Transfer* transfer_ = nullptr;
  ReplyHead head_;
  bool has_head_ = false;
  bool paused_ = false;
  bool stopped_ = false;
  bool for_s3_ = false;
  bool refused_ = false;  // An address was.
};

}  // namespace fastread
