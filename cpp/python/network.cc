// What fastread._net needs of the engine: downloading a bucket's listing, handing over credentials,
// and the rules for URLs.
#include <pybind11/stl.h>

#include <set>

#include "base/redact.h"
#include "base/text.h"
#include "net/access.h"
#include "net/back_off.h"
#include "net/url.h"
#include "net/url_identity.h"
#include "plan/http_plan.h"
#include "python/bindings.h"
#include "python/gil.h"

namespace py = pybind11;

namespace fastread {
namespace {

py::bytes download_listing(std::string_view plan, const std::string& bucket,
                           const std::string& url) {
  const Http http(http_options(PlanNode::root(plan)));
  return result_without_gil([&](const Poll& poll) {
    try {
      const Download page = Downloader(http).fetch({.url = url, .listed_bucket = bucket}, poll);
      return std::string(as_text(page->content()));
    } catch (const Fault& fault) {
      throw fault.at({url});
    }
  });
}

// Python passes a list of paths and URLs as one string, with zero bytes between the entries.
std::vector<std::string_view> entries_in(std::string_view names) {
  return split_at(names, std::string_view("\0", 1));
}

// The first two hosts that the entries would be fetched from. All buckets of a scheme are one host.
py::list first_hosts(std::string_view names) {
  py::list hosts;
  std::set<std::string> seen;
  for (const std::string_view entry : entries_in(names)) {
    if (seen.size() == 2 || !is_network_url(entry)) continue;
    const UrlParts url(entry);
    if (url.host.empty() || !is_among(url.scheme, {"http", "https", "s3", "gs"})) continue;
    const bool has_port =
        !is_among(url.port, {"80", "443"}) && std::ranges::all_of(url.port, is_ascii_digit);
    const std::string host = has_port ? concat(url.host, ':', url.port) : url.host;
    if (seen.insert(url.in_bucket() ? url.scheme + "://" : host).second)
      hosts.append(printable(host));
  }
  return hosts;
}

void bind_urls(py::module_& module) {
  module.def("redacted_name", [](std::string_view name) { return py::bytes(redacted_name(name)); });
  module.def("redacted_text", [](std::string_view text) { return py::bytes(redacted_text(text)); });
  module.def("stable_name", [](std::string_view entry) { return py::bytes(stable_name(entry)); });
  module.def("is_url", is_url);
  module.def("may_see_secret_headers", may_see_secret_headers);
  module.def("first_hosts", first_hosts);
  module.def("has_url",
             [](std::string_view names) { return std::ranges::any_of(entries_in(names), is_url); });
  module.def("has_secret_url", [](std::string_view names) {
    return std::ranges::any_of(entries_in(names), holds_secret);
  });
  module.def("identifying_queries", [](std::string_view names) {
    return py::bytes(identifying_queries(entries_in(names)));
  });
}

}  // namespace

void bind_network(py::module_& module) {
  using py::literals::operator""_a;
  module.attr("HAS_LIBCURL") = has_libcurl();
  module.def("download_listing", download_listing);
  module.def(
      "set_secret",
      [](const std::string& name, std::vector<std::string> headers, std::string account,
         std::pair<std::string, std::string> aws_keys, std::optional<uint64_t> replacements) {
        set_secret(name, {std::move(headers), std::move(aws_keys.first), std::move(aws_keys.second),
                          std::move(account), replacements});
      },
      "name"_a, "headers"_a, "account"_a, "aws_keys"_a = std::pair("", ""),
      "replacements"_a = py::none());
  module.def("set_secret_source", [](const std::string& name, std::string plan) {
    set_secret(name, {.source = std::move(plan)});
  });
  module.def("take_renewal_request", take_renewal_request);
  // botocore lists buckets, and follows the engine's rules through these two.
  module.def("ca_file_from_environment", [] { return py::bytes(ca_file_from_environment()); });
  module.def("patient_pause", [](size_t earlier_failures) {
    return std::chrono::duration<double>(back_off_pause(earlier_failures, /*patient=*/true))
        .count();
  });
  bind_urls(module);
}

}  // namespace fastread
