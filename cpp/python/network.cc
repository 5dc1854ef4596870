#include "python/network.h"

#include <pybind11/stl.h>

#include "net/secrets.h"
#include "net/url.h"
#include "pipeline/http_plan.h"
#include "python/gil.h"

namespace py = pybind11;

namespace fastread {
namespace {

py::bytes download(std::string_view plan, const std::string& url) {
  const Http http(http_options(PlanNode::root(plan)));
  return released([&](const Poll& poll) {
    try {
      return std::string(as_text(Downloader(http).fetch({url}, poll)->content()));
    } catch (const Fault& fault) {
      throw fault.at({redacted(url)});
    }
  });
}

}  // namespace

void bind_network(py::module_& module) {
  module.attr("HAS_LIBCURL") = has_libcurl();
  module.def("download", download);
  module.def("redacted", [](std::string_view url) { return py::bytes(redacted(url)); });
  module.def("set_secret", [](const std::string& name, std::vector<std::string> headers,
                              std::string aws_key, std::string aws_secret) {
    set_secret(name, {std::move(headers), std::move(aws_key), std::move(aws_secret)});
  });
}

}  // namespace fastread
