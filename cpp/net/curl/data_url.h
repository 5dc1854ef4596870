// data: URLs (RFC 2397), which lists that were scraped from web pages have.
#pragma once

#include <string>
#include <string_view>

namespace fastread {

// Returns the content that the URL holds. Throws a Fault if it is malformed.
std::string content_of_data_url(std::string_view url);

}  // namespace fastread
