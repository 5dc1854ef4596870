// Reading a remote object from start to end, within an allowance of memory.
#pragma once

#include "io/byte_stream.h"
#include "io/read_ahead.h"
#include "net/remote_object.h"

namespace fastread {

// A stream of the object, which must outlive it. It calls `poll` while it waits. If the server
// supports ranges, it downloads several at once, and gives only bytes [begin, end).
std::unique_ptr<ByteStream> remote_stream(const RemoteObject& object, Poll poll,
                                          ReadAhead read_ahead, uint64_t begin = 0,
                                          uint64_t end = UINT64_MAX);

// Nanoseconds that the calling thread has waited in any remote stream, since its last call.
uint64_t take_remote_wait_ns();

}  // namespace fastread
