#!/bin/bash
# Runs GCC, and gives Baton's own C++ files a precompiled header, which it builds once for each set
# of code generation flags.
#
#   compile.sh GCC DIRECTORY ARGUMENT...     DIRECTORY holds precompiled.h
set -eu
gcc=$1 directory=$2
shift 2
[[ " $* " == *" -DBATON_SOURCE "*" -c "*".cc "* && " $* " == *" -isystem external/abseil-cpp"* ]] ||
  exec "$gcc" "$@"

flags=() previous=
for argument; do
  case $argument in
    -frandom-seed=*) ;;
    -[Ofgm]* | -std=* | -DNDEBUG | -[DU]_FORTIFY_SOURCE*) flags+=("$argument") ;;
    external/abseil-cpp*) flags+=("$previous" "$argument") ;;
  esac
  previous=$argument
done
output=$directory/precompiled.h.gch/$(cksum <<<"${flags[*]}" | tr -d ' ')
if [[ ! -e $output ]]; then
  {
    flock 9
    [[ -e $output ]] ||
      { "$gcc" "${flags[@]}" -x c++-header "$directory/precompiled.h" -o "$directory/partial" &&
        mv "$directory/partial" "$output"; }
  } 9>"$directory/lock"
fi
exec "$gcc" -include "$directory/precompiled.h" "$@"
