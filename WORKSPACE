workspace(name = "baton")

# Dependencies are declared in MODULE.bazel.
