// One download thread, and its admission control: which transfers run, within the limits on
// connections. libcurl could queue transfers itself, but their timeouts would run while they wait.
#include "net/client.h"

#include <locale.h>  // NOLINT(modernize-deprecated-headers): POSIX's functions are in this one.
#include <signal.h>  // NOLINT(modernize-deprecated-headers): POSIX's functions are in this one.

#include <map>
#include <thread>
#include <unordered_map>

#include "base/thread.h"
#include "net/curl/data_url.h"
#include "net/curl/easy_handle.h"
#include "net/curl/reactor.h"
#include "net/url.h"

namespace fastread {
namespace {

// Gives the calling thread a UTF-8 locale. libcurl reads a host's name in its thread's locale, and
// URLs are UTF-8 whatever locale the process has.
class Utf8Locale {
 public:
  Utf8Locale() { uselocale(locale_); }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(LC_GLOBAL_LOCALE);
    if (locale_ != nullptr) freelocale(locale_);
  }

 private:
  locale_t locale_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
};

// Other threads touch only the inbox and the atomics. All else belongs to the download thread.
class CurlClient final : public Client {
 public:
  explicit CurlClient(HttpOptions options)
      : options_(std::move(options)),
        reactor_(options_.connections),
        thread_(start_thread([this] { run(); })) {}
  CurlClient(const CurlClient&) = delete;
  CurlClient& operator=(const CurlClient&) = delete;

  // NOLINTNEXTLINE(bugprone-exception-escape): curl() cannot throw once there is a reactor.
  ~CurlClient() override {
    stopping_ = true;
    reactor_.wake();
    thread_.join();
    for (const auto& [handle, running] : running_) reactor_.remove(handle);
  }

  void submit(std::shared_ptr<Transfer> transfer) override {
    std::unique_lock lock(inbox_mutex_);
    inbox_.push_back(std::move(transfer));
    ++load_;
    const bool first = inbox_.size() == 1;
    lock.unlock();
    if (first) reactor_.wake();
  }

  void wake() override {
    if (!woken_.exchange(true)) reactor_.wake();
  }

  size_t load() const override { return load_; }

 private:
  using Queue = std::map<uint64_t, std::shared_ptr<Transfer>>;  // By the order of submission.
  struct Host {
    size_t running = 0;
    Queue waiting;
  };
  struct Running {
    std::unique_ptr<EasyHandle> easy;
    Queue::node_type entry;
    std::string host;
    // Whether the transfer counts against the limits on connections. A paused transfer does not, or
    // its reader could be left waiting for a transfer that is queued behind it.
    bool active = true;
  };

  // NOLINTNEXTLINE(bugprone-exception-escape): curl() cannot throw once there is a reactor.
  void run() noexcept {
    name_this_thread("fastread-http");
    const Utf8Locale locale;
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    while (!stopping_) {
      take_inbox();
      if (woken_.exchange(false) || Clock::now() >= next_sweep_) sweep();
      while (!waiting_.empty() && active_ < options_.connections) admit();
      reactor_.run_once(next_sweep_, [&](CURL* handle, CURLcode code) {
        end(handle, running_.at(handle).easy->result(code));
      });
    }
  }

  void take_inbox() {
    const std::scoped_lock lock(inbox_mutex_);
    for (auto& transfer : inbox_)
      waiting_.emplace_hint(waiting_.end(), submitted_++, std::move(transfer));
    inbox_.clear();
  }

  // Starts the oldest waiting transfer, or sets it aside if its host is busy or its reader is
  // behind.
  void admit() {
    Queue::node_type entry = waiting_.extract(waiting_.begin());
    const std::shared_ptr<Transfer> transfer = entry.mapped();
    try {
      if (is_data_url(transfer->url())) {
        transfer->complete(content_of_data_url(transfer->url()));
        --load_;
        return;
      }
      const Origin origin(transfer->url());
      const std::string name = origin.host + ':' + origin.port;
      Host& host = hosts_[name];
      if (host.running >= options_.host_connections) {
        host.waiting.insert(std::move(entry));
        return;
      }
      try {
        if (transfer->abandoned()) throw Fault("the download was abandoned");
        if (transfer->must_pause()) {
          delayed_.emplace_back(Deadline(), std::move(entry));
          requeue_next_of_host(name);
          return;
        }
        start(std::move(entry), name);
      } catch (const std::exception&) {
        requeue_next_of_host(name);
        throw;
      }
    } catch (const Fault& fault) {
      transfer->give_up(fault);
      --load_;
    } catch (const std::exception& error) {
      transfer->give_up(Fault(error.what()));
      --load_;
    }
  }

  void start(Queue::node_type entry, const std::string& host) {
    if (idle_handles_.empty()) {
      idle_handles_.push_back(
          std::make_unique<EasyHandle>(options_, trust_store_, [this] { wake(); }));
    }
    CURL* handle = idle_handles_.back()->handle();
    idle_handles_.back()->begin(*entry.mapped());
    reactor_.add(handle);
    next_sweep_ = std::min(next_sweep_, entry.mapped()->deadline());
    running_.emplace(handle, Running{std::move(idle_handles_.back()), std::move(entry), host});
    idle_handles_.pop_back();
    ++hosts_[host].running;
    ++active_;
  }

  // Moves the host's next transfer back to the main queue, or forgets a host that has none.
  void requeue_next_of_host(const std::string& name) {
    Host& host = hosts_[name];
    if (!host.waiting.empty()) {
      waiting_.insert(host.waiting.extract(host.waiting.begin()));
    } else if (host.running == 0) {
      hosts_.erase(name);
    }
  }

  void deactivate(Running& running) {
    if (!std::exchange(running.active, false)) return;
    --active_;
    --hosts_[running.host].running;
    requeue_next_of_host(running.host);
  }

  void end(CURL* handle, const AttemptResult& result) {
    reactor_.remove(handle);
    Running running = std::move(running_.extract(handle).mapped());
    deactivate(running);
    idle_handles_.push_back(std::move(running.easy));
    if (const std::optional<Deadline> again = running.entry.mapped()->end(result)) {
      next_sweep_ = std::min(next_sweep_, *again);
      delayed_.emplace_back(*again, std::move(running.entry));
    } else {
      --load_;
    }
  }

  // Times out, resumes or requeues each transfer that is waiting for a time or for its reader.
  void sweep() {
    const Deadline now = Clock::now();
    next_sweep_ = kNever;
    std::vector<CURL*> timed_out;
    for (auto& [handle, running] : running_) {
      Transfer& transfer = *running.entry.mapped();
      if (transfer.abandoned() || transfer.deadline() <= now) {
        timed_out.push_back(handle);
        continue;
      }
      if (running.easy->paused() && !transfer.must_pause()) running.easy->resume();
      if (running.easy->paused()) deactivate(running);
      next_sweep_ = std::min(next_sweep_, transfer.deadline());
    }
    for (CURL* handle : timed_out) end(handle, {AttemptResult::kTimedOut});
    for (auto& [until, entry] : delayed_) {
      if (entry.mapped()->abandoned() || (until <= now && !entry.mapped()->must_pause())) {
        waiting_.insert(std::exchange(entry, {}));
      } else if (until > now) {
        next_sweep_ = std::min(next_sweep_, until);
      }
    }
    std::erase_if(delayed_, [](const auto& delayed) { return delayed.second.empty(); });
  }

  const HttpOptions options_;
  const TrustStore trust_store_;
  std::mutex inbox_mutex_;
  std::vector<std::shared_ptr<Transfer>> inbox_;
  std::atomic<size_t> load_{0};
  std::atomic<bool> woken_{false};
  std::atomic<bool> stopping_{false};

  Reactor reactor_;
  uint64_t submitted_ = 0;
  Queue waiting_;  // Transfers that wait for a free connection.
  std::unordered_map<std::string, Host> hosts_;
  // Transfers that wait for the end of a back-off, or for their reader to make room.
  std::vector<std::pair<Deadline, Queue::node_type>> delayed_;
  std::unordered_map<CURL*, Running> running_;
  std::vector<std::unique_ptr<EasyHandle>> idle_handles_;
  size_t active_ = 0;
  Deadline next_sweep_ = kNever;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Client> make_single_thread_client(HttpOptions options) {
  return std::make_unique<CurlClient>(std::move(options));
}

bool has_libcurl() { return true; }

}  // namespace fastread
