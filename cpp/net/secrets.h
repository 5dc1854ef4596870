// Credentials, which live in this process alone. Plans hold only their names. All of this is
// thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fastread {

struct Secret {
  std::vector<std::string> headers = {};  // Each "Name: value".
  std::string aws_key = {};               // If there is one, requests are signed.
  std::string aws_secret = {};
  // Tells whose credentials these are, and stays the same when they are renewed.
  std::string account = {};
  // How often they have been replaced because a server refused them. Nothing if they cannot be.
  std::optional<uint64_t> replacements = {};
  // The encoded plan of a source whose URLs hold secrets.
  std::string source = {};
};

// A request that has not been sent yet uses the newest.
void set_secret(const std::string& name, Secret secret);
std::shared_ptr<const Secret> find_secret(const std::string& name);

// Asks for a replacement of the secret that a server has refused, unless one has come already.
// Engine threads never call into Python, so Python's renewing thread polls take_refusal().
void note_refusal(const Secret& refused);
bool take_refusal(const std::string& name);

// From AWS_ACCESS_KEY_ID and its kin, for a process with no Python. Null if they are not set.
std::shared_ptr<const Secret> aws_secret_from_environment();

}  // namespace fastread
