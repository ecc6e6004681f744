#!/bin/bash
# Installs Bazel, the compilers, the linters and the libraries from conda-forge into the user's
# cache directory, once, and prints the directory that holds their launchers.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
version=$(cat "$here"/*.lock.yml "$here"/{gen_modules.py,compile.sh,precompiled.h} "$0" | sha256sum | cut -c1-12)
lock_version=$(cat "$here"/*.lock.yml | sha256sum | cut -c1-12)
dir=${XDG_CACHE_HOME:-$HOME/.cache}/baton/toolchain-$lock_version

install_packages() {
  local conda
  if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "Baton installs its toolchain with micromamba, which is not on PATH. Get it from" >&2
    echo "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
  fi
  echo "Installing the toolchain into $dir (once)." >&2
  rm -rf "$dir/env" "$dir/bazel-env"
  "$conda" env create -q -y -p "$dir/bazel-env" -f "$here/bazel-linux-64.lock.yml" >&2
  "$conda" env create -q -y -p "$dir/env" -f "$here/linux-64.lock.yml" >&2
  touch "$dir/env/.complete"
}

write_launchers() {
  "$dir/env/bin/python3" "$here/gen_modules.py" "$dir/env" "$dir/bazel-env" "$dir"
  for tool in buildifier clang-format clang-tidy patchelf python3 ruff shellcheck; do
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$dir/env/bin/$tool" >"$dir/bin/$tool"
    chmod +x "$dir/bin/$tool"
  done
  echo "$version" >"$dir/version"
}

is_current() { [[ -e $dir/version && $(<"$dir/version") == "$version" ]]; }

if ! is_current; then
  mkdir -p "$dir"
  exec 9>"$dir/setup.lock"
  flock 9
  [[ -e $dir/env/.complete ]] || install_packages
  is_current || write_launchers
fi
echo "$dir/bin"
