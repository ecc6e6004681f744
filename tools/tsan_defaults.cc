// Linked into every program under --config=tsan, so that it also holds where a test clears the
// environment.

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer's names

// Or a race would go unseen in a server that its test ends with a signal.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }

// Abseil, Protocol Buffers and RE2 come prebuilt, so ThreadSanitizer cannot see the guards around
// the tables that they fill on demand. libstdc++'s ctype cache, which std::regex uses, has its
// writers all store the same byte.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libabsl_raw_hash_set.so\n"
         "called_from_lib:libabsl_strerror.so\n"
         "called_from_lib:libprotobuf.so\n"
         "called_from_lib:libre2.so\n"
         "race:apps/server/schema.cc\n"  // All that it shares is descriptors.
         "race:std::ctype<char>::narrow\n";
}

// NOLINTEND(bugprone-reserved-identifier)
