#!/usr/bin/env bash
# scripts/ompi-source, on a made-up installation, source release and curl. The real configure takes
# minutes.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

cd "$scratch"
mkdir -p mpi/bin release/ompi/mca/coll
cat >mpi/bin/ompi_info <<'END'
#!/bin/sh
printf '%s\n' "ompi:version:full:$VERSION" option:debug:yes options:ft_mpi_support:no
END
cat >mpi/bin/curl <<END
#!/usr/bin/env bash
echo "\${*: -1}" >>"$scratch/fetched"
cp "$scratch/release.tar" "\${*: -2:1}"
END
cat >release/configure <<'END'
#!/bin/sh
echo "$@" >options
case $* in *--broken*) echo "configure: error: as asked" && exit 1 ;; esac
END
chmod +x mpi/bin/* release/configure
printf '%s\n' major=5 minor=0 release=7 >release/VERSION
touch release/ompi/mca/coll/coll.h
tar cf release.tar release
tar cf other.tar mpi

prepare() {
    echo "+ ompi-source $*"
    PATH=$scratch/mpi/bin:$PATH "$tests/../scripts/ompi-source" --ompi "$scratch/mpi" "$@" 2>&1 | tee "$log"
}

# refused MESSAGE ARGUMENT...
refused() {
    ! prepare "${@:2}" || fail "it was accepted"
    expect_line "$1"
    [ ! -e new ] || fail "a folder was left behind"
}

export VERSION=5.0.8
prepare --archive release.tar source CC=cc
expect_line "--with-ompi=$scratch/mpi --with-ompi-src=.*/source$"
grep -q -- '^--enable-debug --without-ft .* CC=cc$' source/options || fail "$(cat source/options)"

refused "exists already" --archive release.tar source
[ -f source/options ] || fail "the folder was harmed"
refused "^usage" new
refused "^usage" --download --archive release.tar new
refused "there is no file none.tar" --archive none.tar new
refused "not a source release" --archive other.tar new
refused "ompi_info does not run" --ompi nowhere --archive release.tar new
VERSION=4.1.6 refused "holds Open MPI 5.0.7, but the installation is 4.1.6" --archive release.tar new
refused "configure: error: as asked" --archive=release.tar failed --broken
[ ! -e fetched ] || fail "something was downloaded unasked"

prepare --download new
[[ $(cat fetched) == https://*/v5.0/openmpi-5.0.8.tar.bz2 ]] || fail "it fetched $(cat fetched)"
[ -f new/options ] || fail "the download was not configured"
