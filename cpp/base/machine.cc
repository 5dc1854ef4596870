#include "base/machine.h"

#include <sched.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace fastread {
namespace {

// The folders of this process's cgroup for `controller`, and of all its parents. A container often
// mounts its own group at the top, so some of these may not exist.
std::vector<std::string> cgroup_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool listed =
        concat(',', controllers, ',').find(concat(',', controller, ',')) != std::string::npos;
    if (!controllers.empty() && !listed) continue;
    const std::string mount = concat(root, "/sys/fs/cgroup", listed ? "/" + controller : "");
    folders.push_back(mount + path);
    for (size_t slash = 0; (slash = path.find('/', slash)) != std::string::npos; ++slash) {
      folders.push_back(mount + path.substr(0, slash));
    }
  }
  return folders;
}

// The positive numbers that a file starts with. "No limit" is written as max or -1.
std::vector<uint64_t> numbers_in(const std::string& path) {
  std::vector<uint64_t> numbers;
  std::ifstream file(path);
  for (int64_t number = 0; file >> number && number > 0;) {
    numbers.push_back(static_cast<uint64_t>(number));
  }
  return numbers;
}

}  // namespace

std::optional<uint64_t> cgroup_cpus(const std::string& root) {
  std::optional<uint64_t> least;
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    std::vector<uint64_t> quota_and_period;
    for (const char* name : {"/cpu.max", "/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) {
      for (const uint64_t number : numbers_in(folder + name)) quota_and_period.push_back(number);
    }
    if (quota_and_period.size() != 2) continue;
    least =
        std::min(least.value_or(UINT64_MAX), ceil_div(quota_and_period[0], quota_and_period[1]));
  }
  return least;
}

size_t usable_cpus() {
  std::array<cpu_set_t, 8> sets{};  // One set holds only 1,024 CPUs.
  const long cpus = sched_getaffinity(0, sizeof sets, sets.data()) == 0
                        ? CPU_COUNT_S(sizeof sets, sets.data())
                        : sysconf(_SC_NPROCESSORS_ONLN);
  return std::min(static_cast<uint64_t>(std::max(cpus, 1L)), cgroup_cpus().value_or(UINT64_MAX));
}

uint64_t usable_memory() {
  auto least = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const std::string& folder : cgroup_folders("", "memory")) {
    for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {
      for (const uint64_t limit : numbers_in(folder + name)) least = std::min(least, limit);
    }
  }
  return least;
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): fastread sets none.
  return value != nullptr ? value : "";
}

std::optional<bool> environment_flag(const char* name) {
  constexpr std::array kWords{"0", "1", "false", "true", "no", "yes", "off", "on"};
  const std::string text(environment(name));
  if (text.empty()) return std::nullopt;
  for (size_t i = 0; i < kWords.size(); ++i) {
    if (strcasecmp(text.c_str(), kWords[i]) == 0) return i % 2 == 1;
  }
  throw std::invalid_argument(concat(name, " is ", quote(text), "; unset it, or use 0 or 1"));
}

uint64_t environment_number(const char* name, uint64_t usual, uint64_t least) {
  const std::string_view text = environment(name);
  if (text.empty()) return usual;
  uint64_t number = 0;
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (stop != end || error != std::errc() || number < least || number > uint64_t{1} << 62) {
    throw std::invalid_argument(
        concat(name, " is ", quote(text), "; unset it, or give a whole number such as ", usual));
  }
  return number;
}

}  // namespace fastread
