// Which addresses a stranger's URL may lead to.
#pragma once

#include <sys/socket.h>

namespace fastread {

// False for loopback, private, shared, link-local, multicast and reserved addresses, and for IPv6
// addresses that stand for such an IPv4 one.
bool is_public_address(const sockaddr& address);

}  // namespace fastread
