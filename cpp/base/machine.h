// What this process may use of the machine, containers considered.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fastread {

// The CPU affinity, cut down to the cgroup quota. At least 1.
size_t usable_cpus();

// Physical memory, cut down to the cgroup limit.
uint64_t usable_memory();

// The tightest CPU quota on this process's cgroup (v1 or v2) and its parents, rounded up to whole
// CPUs. /proc and /sys are looked for under `root`.
std::optional<uint64_t> cgroup_cpus(const std::string& root = "");

// An environment variable's value; empty if it is unset.
std::string_view environment(const char* name);

// The same for 1, true, yes or on, and their opposites. Any other throws std::invalid_argument.
std::optional<bool> environment_flag(const char* name);

// The same for a number from `least` to 2^62. Any other value throws std::invalid_argument.
uint64_t environment_number(const char* name, uint64_t usual, uint64_t least = 1);

}  // namespace fastread
