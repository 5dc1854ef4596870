// URLs as text.
#pragma once

#include <string>
#include <string_view>

namespace fastread {

// Without the white space and byte-order mark that lists come with.
std::string_view trimmed(std::string_view entry);

// Whether the entry starts with a scheme and "://".
bool is_url(std::string_view entry);

// Without the user, password, query and fragment, any of which can be secret. A path is unchanged,
// and so is a bucket's URL, in which those characters are part of the name.
std::string redacted(std::string_view entry);

// Escapes the spaces and other bytes that people leave raw after the host, and nothing else.
std::string escaped_url(std::string_view url);

// Escapes an object's name as S3's signature requires. Slashes stay.
std::string escaped_name(std::string_view name);

std::string lower_case(std::string_view text);

}  // namespace fastread
