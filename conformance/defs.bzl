"""Makes a role of `baton conform` a Bazel test, in any workspace."""

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _impl(ctx):
    targets = ctx.attr.data + ([ctx.attr.program] if ctx.attr.program else [])

    def words(texts):
        return [_quote(ctx.expand_location(text, targets)) for text in texts]

    command = [_quote(ctx.executable._baton.short_path), "conform", ctx.attr.role] + words(ctx.attr.options)
    if ctx.attr.strict:
        command.append("--strict")
    if ctx.file.known_failing:
        command += ["--known-failing", _quote(ctx.file.known_failing.short_path)]
    command += ['--out "$out"', '"$@"']
    if ctx.attr.program:
        command += ["--", '"$PWD"/' + _quote(ctx.executable.program.short_path)]
        command += words(ctx.attr.program_args)

    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, is_executable = True, content = """#!/bin/sh
out=${TEST_UNDECLARED_OUTPUTS_DIR:-$(mktemp -d)}
export XDG_STATE_HOME=${TEST_TMPDIR:-$out}/state
%s
status=$?
[ -z "$XML_OUTPUT_FILE" ] || [ ! -e "$out/junit.xml" ] || cp "$out/junit.xml" "$XML_OUTPUT_FILE"
exit $status
""" % " ".join(command))

    runfiles = ctx.runfiles(ctx.files.data + ctx.files.program + ctx.files.known_failing)
    return DefaultInfo(
        executable = script,
        runfiles = runfiles.merge_all([t[DefaultInfo].default_runfiles for t in targets + [ctx.attr._baton]]),
    )

baton_conformance_test = rule(
    implementation = _impl,
    test = True,
    doc = "Runs `baton conform ROLE -- PROGRAM ARGS...`. The reports are among the test's outputs.",
    attrs = {
        "data": attr.label_list(allow_files = True, doc = "Files that the program needs."),
        "known_failing": attr.label(allow_single_file = True, doc = "The ids of cases that must fail."),
        "options": attr.string_list(doc = "More options for `baton conform`, such as --url."),
        "program": attr.label(executable = True, allow_files = True, cfg = "target", doc = "What is under test."),
        "program_args": attr.string_list(doc = "Its arguments. $(rootpath LABEL) is expanded."),
        "role": attr.string(mandatory = True, values = ["host", "server", "handoff", "runner", "engine"]),
        "strict": attr.bool(doc = "Fail on a SHOULD too."),
        "_baton": attr.label(default = "//cli:baton", executable = True, cfg = "target"),
    },
)
