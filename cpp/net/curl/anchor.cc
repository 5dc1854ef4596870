// libfastread_curl.so has no code. Loading it loads the libcurl that the build found, or that a
// wheel holds, under whatever name it has there.
