// libfastread_curl.so has no code. Loading it loads the libcurl and libcrypto that the build found,
// or that a wheel holds, under whatever names they have there.
