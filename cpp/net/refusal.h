// What a reply that is no success means, and what the user can do about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fastread {

struct Refusal {
  enum Kind : uint8_t {
    kLasting,         // Asking again would get the same reply.
    kTransient,       // The server failed this once.
    kThrottled,       // The server wants fewer requests for a while.
    kExpired,         // New credentials may be accepted.
    kBadCredentials,  // These credentials are accepted for no object.
  };
  Kind kind = kLasting;
  std::string problem;  // It ends with the cure.
};

// `body` is the start of the reply, in which S3 and Google Cloud Storage give a code. Nothing else
// of the body is shown, since it can repeat the request's credentials.
Refusal refusal_of(long status, std::string_view body);

}  // namespace fastread
