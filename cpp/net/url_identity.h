// Which parts of a URL say what is read, and which only give the right to read it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fastread {

// Whether a URL has a user, a password, or a query parameter that seems to be a credential.
bool holds_secret(std::string_view entry);

// The URL up to its path, with no user or password, and "?..." if more followed. Any other entry
// is unchanged. Stored states and index files hold hashes of this, so its values never change.
std::string stable_name(std::string_view entry);

// The query without the parameters that change whenever the URL is signed anew.
std::string unsigned_query(std::string_view entry);

// For each entry, the part of its query that says what is read, and a zero byte. Parameters that
// seem to be credentials are left out, unless they alone tell two entries apart. The result is
// empty if no entry has such a part.
std::string identifying_queries(const std::vector<std::string_view>& entries);

}  // namespace fastread
