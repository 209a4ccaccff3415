#!/usr/bin/env bash
# The conda recipe's script as the README runs it, with no flags, in a made-up tree that has been
# built in. CI builds the real package, but gives it the headers.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

cd "$scratch"
mkdir bin scripts build
touch build/stale.o
for program in bin/make scripts/ompi-source configure; do
    printf '#!/bin/sh\necho "%s $*"\n' "$program" >"$program"
    chmod +x "$program"
done

env -u CONFIGURE_FLAGS PATH="$scratch/bin:$PATH" PREFIX="$scratch/prefix" CPU_COUNT=1 \
    RECIPE_DIR="$tests/../packaging/conda" bash "$tests/../packaging/conda/build.sh" | tee "$log"
expect_line "^scripts/ompi-source --ompi $scratch/prefix --search"
expect_line "^configure .* --with-ompi-src=$scratch/ompi-source$"
[ ! -e build/stale.o ] || fail "another build's objects were kept"
