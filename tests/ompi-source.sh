#!/usr/bin/env bash
# scripts/ompi-source and scripts/setup, on a made-up installation, source release and curl. The real
# configure takes minutes.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

nvcc=$(sed -n 's/^NVCC = //p' Makefile)
unset CONFIGURE_FLAGS NVCC MPICC
cd "$scratch"
mkdir -p mpi/bin release/ompi/mca/coll tree/scripts
cp "$tests"/../scripts/{ompi-source,setup} tree/scripts
cat >mpi/bin/ompi_info <<'END'
#!/bin/sh
printf '%s\n' "ompi:version:full:$VERSION" option:debug:yes options:ft_mpi_support:no \
    mca:mpi:base:param:mpi_built_with_cuda_support:value:true
END
cat >mpi/bin/curl <<END
#!/usr/bin/env bash
echo "\${*: -1}" >>"$scratch/fetched"
cp "$scratch/\${SERVED:-release.tar}" "\${*: -2:1}"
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
printf '%s  openmpi-5.0.%s.tar.bz2\n' 0123 7 "$(sha256sum <release.tar | cut -d' ' -f1)" 8 4567 10 \
    >tree/scripts/ompi-releases.sha256
PATH=$scratch/mpi/bin:$PATH

prepare() {
    echo "+ ompi-source $*"
    tree/scripts/ompi-source --ompi "$scratch/mpi" "$@" 2>&1 | tee "$log"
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
VERSION=6.0.0 refused "holds Open MPI 5.0.7, but the installation is 6.0.0" --archive release.tar new
refused "configure: error: as asked" --archive=release.tar failed --broken
VERSION=6.0.0 refused "no digest of an Open MPI 6.0 is known" --search . new
cp release.tar openmpi-5.0.10.tar.bz2
refused "SHA-256 is not that in" --archive openmpi-5.0.10.tar.bz2 new
rm openmpi-5.0.10.tar.bz2
[ ! -e fetched ] || fail "something was downloaded unasked"

SERVED=other.tar refused "SHA-256 is not that in" --download new
VERSION=5.0.7 refused "SHA-256 is not that in" --download new
SERVED=none refused "download failed, so .* put it in \.\.$" --search . new
rm fetched
VERSION=5.0.9a1 prepare --download new
[[ $(cat fetched) == https://*/v5.0/openmpi-5.0.8.tar.bz2 ]] || fail "it fetched $(cat fetched)"
[ -f new/options ] || fail "the download was not configured"

# An nvcc that does not lie beside its headers.
printf '#!/bin/sh\nexec %s "$@"\n' "$nvcc" >mpi/bin/nvcc
chmod +x mpi/bin/nvcc
sed -i 's/major=5/major=4/; s/minor=0/minor=1/' release/VERSION
tar cf release-4.1.tar release
VERSION=4.1.6 prepare --archive release-4.1.tar aware
[ -f "$(grep -oP -- '--with-cuda=\K\S+' aware/options)/cuda.h" ] || fail "$(cat aware/options)"

echo "== scripts/setup"
# program FILE TEXT
program() {
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}
for name in nvcc gcc g++ make python3 pkg-config bzip2 perl autoconf automake libtoolize; do
    program "mpi/bin/$name" ''
done
program mpi/bin/autoreconf 'touch Makefile.in'
program mpi/bin/dpkg-query 'echo installed; touch asked'
# shellcheck disable=SC2016 # for the programs to expand
{
    program mpi/bin/mpicc 'case $1 in *incdirs) echo "${0%/bin/*}/include" ;; *) echo "$VERSION" ;; esac'
    program tree/configure 'echo "configure got: $*"; touch Makefile'
}
cp -r mpi complete
mkdir -p complete/include/ompi/communicator
touch complete/include/ompi/communicator/communicator.h

set_up() {
    rm -f fetched
    tree/scripts/setup 2>&1 | tee "$log"
    [ ! -e tree/asked ] || fail "it wanted Debian's packages"
}

CONFIGURE_FLAGS=--enable-werror set_up
[[ $(head -n 2 "$log") == *"has no internal headers"*"Fetching "*"put it in $PWD/tree." ]] ||
    fail "it did not say first what it would do"
expect_line "whose SHA-256 is that of the release"
expect_line "^configure got: --quiet --with-ompi-src=$PWD/tree/build-deps/.* --enable-werror$"
[ -f tree/Makefile.in ] || fail "it did not finish an autoreconf that had been cut short"
set_up
reject_line "Configuring"
PATH=$scratch/complete/bin:$PATH set_up
expect_line "^configure got: --quiet --enable-werror$"
set_up
expect_line "^configure got: --quiet --with-ompi-src"
reject_line "Unpacking"

# A switch that is cut short leaves a tree that is fit for neither installation.
program complete/bin/make 'exit 1'
for next in complete mpi; do
    ! PATH=$scratch/complete/bin:$PATH tree/scripts/setup || fail "make has not failed"
    MPICC=$scratch/$next/bin/mpicc set_up
    expect_line "Configuring"
    set_up
done
CONFIGURE_FLAGS='' set_up
expect_line "^configure got: --quiet --with-ompi-src=[^ ]*$"

gzip <release.tar >tree/openmpi-5.0.7.tar.gz
touch tree/openmpi-5.0.7.tar.gz.{part,sha256}
VERSION=5.0.9 set_up
[ -e fetched ] || fail "it took the archive of another release"
VERSION=5.0.7 set_up
expect_line "^Unpacking .*/openmpi-5.0.7.tar.gz unchecked"
[ ! -e fetched ] || fail "it passed over the local archive"
