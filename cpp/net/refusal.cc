#include "net/refusal.h"

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace fastread {
namespace {

constexpr size_t kLongestErrorCode = 64;

constexpr std::string_view kCheckCredentials =
    "check the credentials, and that they have not expired";
constexpr std::string_view kTryLater = "try again later, or with more retries";
constexpr std::string_view kSlowDown =
    "use fewer connections, or wait longer with a larger timeout";
constexpr std::string_view kRenew = "the credentials have expired; log in again";
constexpr std::string_view kSetRegion = "set AWS_REGION to the bucket's region";

struct KnownCode {
  std::string_view code;
  Refusal::Kind kind;
  std::string_view cure;
};

// The codes whose status alone would suggest the wrong cure.
constexpr std::array<KnownCode, 14> kKnownCodes{{
    {"AccessDenied", Refusal::kLasting,
     "check the credentials, that they have not expired, and that the object exists"},
    {"NoSuchBucket", Refusal::kLasting, "check the bucket's name"},
    {"InvalidObjectState", Refusal::kLasting, "the object is archived; restore it first"},
    {"UserProjectMissing", Refusal::kLasting,
     "the requester pays; name your project in the header x-goog-user-project"},
    {"RequestTimeout", Refusal::kTransient, kTryLater},
    {"SlowDown", Refusal::kThrottled, kSlowDown},
    {"ExpiredToken", Refusal::kExpired, kRenew},
    {"TokenRefreshRequired", Refusal::kExpired, kRenew},
    {"InvalidToken", Refusal::kBadCredentials, "check the session token"},
    {"InvalidAccessKeyId", Refusal::kBadCredentials, "check the access key, and the endpoint"},
    {"SignatureDoesNotMatch", Refusal::kBadCredentials,
     "check the secret key, or sign the URL again"},
    {"RequestTimeTooSkewed", Refusal::kBadCredentials, "set this machine's clock"},
    {"AuthorizationHeaderMalformed", Refusal::kBadCredentials, kSetRegion},
    {"PermanentRedirect", Refusal::kBadCredentials, kSetRegion},
}};

std::string_view error_code_in(std::string_view body) {
  constexpr std::string_view kOpening = "<Code>";
  const size_t start = body.find(kOpening, body.find("<Error"));
  if (start == kNowhere) return {};
  body.remove_prefix(start + kOpening.size());
  const std::string_view code = body.substr(0, body.find("</Code>"));
  const bool word =
      code.size() <= kLongestErrorCode && std::ranges::all_of(code, is_letter_or_digit);
  return word ? code : std::string_view();
}

KnownCode meaning_of(long status) {
  if (status == 401) return {"", Refusal::kExpired, kCheckCredentials};
  if (status == 403) return {"", Refusal::kLasting, kCheckCredentials};
  if (status == 404 || status == 410) {
    return {"", Refusal::kLasting, "nothing is there; mend or remove the URL"};
  }
  if (status == 429 || status == 503) return {"", Refusal::kThrottled, kSlowDown};
  if (status == 408 || status / 100 == 5) return {"", Refusal::kTransient, kTryLater};
  return {"", Refusal::kLasting, "check the URL"};
}

}  // namespace

Refusal refusal_of(long status, std::string_view body) {
  const std::string_view code = error_code_in(body);
  const auto* known = std::ranges::find(kKnownCodes, code, &KnownCode::code);
  const KnownCode meaning = known != kKnownCodes.end() ? *known : meaning_of(status);
  return {meaning.kind, concat(code, code.empty() ? "" : ": ", "the server answered ", status, "; ",
                               meaning.cure)};
}

}  // namespace fastread
