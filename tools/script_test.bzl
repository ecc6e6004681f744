"""Tests in Python, which drive the real binary. Apart from defs.bzl, which consumers load."""

load("@rules_shell//shell:sh_test.bzl", "sh_test")

def script_test(name, data = [], **kwargs):
    sh_test(
        name = name,
        srcs = [name + ".py"],
        data = data + ["//cli:baton", "//cli/tests:harness.py"],
        env = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": "cli/tests"},
        **kwargs
    )
