"""The rules that every Baton package builds with."""

load("@protobuf//bazel:cc_proto_library.bzl", "cc_proto_library")
load("@protobuf//bazel:proto_library.bzl", "proto_library")
load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")

# The standard is set here, since a consumer may build its own code as C++20. Designated
# initializers leave fields at their defaults on purpose. tools/toolchain/compile.sh looks for the
# macro.
_COPTS = ["-std=c++23", "-DBATON_SOURCE", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]

def baton_library(name, srcs = [], deps = [], copts = [], embedded_files = [], **kwargs):
    """A library whose headers are included as "baton/<package>/<header>".

    Args:
      name: the library.
      srcs: its sources, and the headers that only they include.
      deps: as for cc_library.
      copts: as for cc_library.
      embedded_files: the files that its sources name in `#embed`.
      **kwargs: as for cc_library.
    """
    prefix = {
        "include_prefix": "baton/" + native.package_name(),
        "strip_include_prefix": "/" + native.package_name(),
    }

    # Bazel gives the prefix to `hdrs` alone.
    private = [src for src in srcs if src.endswith(".h")]
    if private:
        cc_library(name = name + "_private", hdrs = private, visibility = ["//visibility:private"], **prefix)
    cc_library(
        name = name,
        srcs = [src for src in srcs if src not in private],

        # A byte above 127 narrows when it initializes a `char`.
        copts = _COPTS + copts + (["-Wno-narrowing"] if embedded_files else []),
        linkstatic = True,
        textual_hdrs = embedded_files,
        deps = deps + ([name + "_private"] if private else []),
        **(prefix | kwargs)
    )

def baton_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def baton_test(name, deps, srcs = None, size = "small", **kwargs):
    """A GoogleTest program, from <name>.cc. Its own code is unoptimised: that builds far sooner."""
    cc_test(
        name = name,
        size = size,
        srcs = srcs or [name + ".cc"],
        copts = _COPTS + ["-O0", "-U_FORTIFY_SOURCE"],
        deps = deps + ["@googletest//:gtest", "@googletest//:gtest_main"],
        **kwargs
    )

def baton_proto(name, src, imports = [], **kwargs):
    """C++ messages, included as "baton/<package>/<stem>.pb.h"."""
    proto_library(name = name + "_schema", srcs = [src], deps = imports, import_prefix = "baton")

    # Manual, since asking for this target itself also links a shared library that nothing uses.
    cc_proto_library(name = name, deps = [name + "_schema"], tags = ["manual"], **kwargs)
