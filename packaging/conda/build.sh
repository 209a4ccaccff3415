#!/usr/bin/env bash
# rattler-build runs this in its copy of the tree.
set -euo pipefail

# rattler-build leaves out a variable that is empty.
read -ra options <<<"${CONFIGURE_FLAGS-}"
if [[ ${options[*]} != *--with-ompi-src* ]]; then
    # The copy lacks what git ignores, so an archive is looked for in the tree itself.
    scripts/ompi-source --ompi "$PREFIX" --search "$(realpath "$RECIPE_DIR/../..")" ompi-source
    options+=(--with-ompi-src="$PWD/ompi-source")
fi
[ -x configure ] || autoreconf --install
# A release archive has no .gitignore, so its copy may hold a build for another Open MPI.
rm -rf build
mkdir build
cd build
../configure --with-ompi="$PREFIX" --disable-dependency-tracking "${options[@]}"
make -j"$CPU_COUNT" noinst_PROGRAMS= noinst_LTLIBRARIES= install

for event in activate deactivate; do
    install -D -m 644 "$RECIPE_DIR/$event.sh" "$PREFIX/etc/conda/$event.d/coll-gpu.sh"
done
