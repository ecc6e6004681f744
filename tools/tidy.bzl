"""Runs clang-tidy on each source file as a cached action: `./bazelw build --config=tidy //...`."""

# The offline rules_cc has no cc_info.bzl; Bazel 7 has CcInfo built in.
# buildifier: disable=native-cc-info
def _tidy_impl(target, ctx):
    if CcInfo not in target or "generated" in ctx.rule.attr.tags:
        return []
    context = target[CcInfo].compilation_context
    flags = ctx.actions.args()
    flags.add_all(["-std=c++23", "-DNDEBUG", "-Wno-everything", "-Wthread-safety"])
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(context.includes, format_each = "-I%s")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")

    outputs = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if not source.is_source or source.extension != "cc":
            continue
        output = ctx.actions.declare_file("{}.{}.tidy".format(ctx.label.name, source.basename))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [output],
            command = 'out=$1; shift; clang-tidy --quiet "$@" >"$out" 2>&1 || { cat "$out"; exit 1; }',
            arguments = [output.path, "--config-file=" + ctx.file._config.path, source.path, "--", flags],
            execution_requirements = {"no-sandbox": ""},
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
            use_default_shell_env = True,
        )
        outputs.append(output)
    return [OutputGroupInfo(tidy = outputs)]

tidy = aspect(
    implementation = _tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
