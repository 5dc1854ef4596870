// libcurl's multi interface on epoll, so that a wake-up costs nothing for the idle connections.
#pragma once

#include <functional>

#include "base/clock.h"
#include "net/curl/api.h"

namespace fastread {

// For one thread, but for wake().
class Reactor {
 public:
  explicit Reactor(size_t connections_kept);
  Reactor(const Reactor&) = delete;
  Reactor& operator=(const Reactor&) = delete;
  ~Reactor() = default;

  void add(CURL* easy);
  void remove(CURL* easy);

  // Sleeps until a socket is ready, wake() is called or the deadline passes, and then moves the
  // transfers on. `ended` is called for each that has.
  void run_once(Deadline deadline, const std::function<void(CURL*, CURLcode)>& ended);
  void wake() const;

 private:
  class Descriptor {
   public:
    explicit Descriptor(int number);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();
    int get() const { return number_; }

   private:
    int number_;
  };

  void watch(int socket, int what) const;
  void act(curl_socket_t socket, int events);

  Descriptor epoll_;
  Descriptor wakeup_;
  Deadline timer_ = kNever;
  CurlMulti multi_;  // Last, since it calls back while it closes.
};

}  // namespace fastread
