// Credentials, which live in this process alone. Plans hold only their names.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace fastread {

struct Secret {
  std::vector<std::string> headers;  // Each "Name: value".
  std::string aws_key = {};          // If there is one, requests are signed.
  std::string aws_secret = {};
};

// Both are thread-safe. A request that has not been sent yet uses the newest.
void set_secret(const std::string& name, Secret secret);
std::shared_ptr<const Secret> find_secret(const std::string& name);

// From AWS_ACCESS_KEY_ID and its kin, for a process with no Python. Null if they are not set.
std::shared_ptr<const Secret> aws_secret_from_environment();

}  // namespace fastread
