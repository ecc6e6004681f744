# Bazel 7.7.1 pins older releases of Abseil and protobuf, so it has an environment of its own.
channels: [conda-forge]
dependencies:
  - bazel=7.7.1
  - openjdk=21
