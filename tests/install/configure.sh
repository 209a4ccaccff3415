#!/usr/bin/env bash
# configure names each piece that is missing, and how to get it. The broken installations are
# made up, around the real ones.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

configured() {
    sed -n "s/^$1 = //p" Makefile
}
cuda=$(dirname "$(dirname "$(realpath "$(configured NVCC)")")")
eval "options=($(./config.status --config))"
cd "$scratch"

# Autoconf refuses a source tree that has been built in.
mkdir source build
ln -s "$tests"/../{LICENSE,config,configure,mca} source

# refused PIECE REMEDY ARGUMENT...
# The answers that are given spare the checks of the compilers.
refused() {
    echo "+ configure ${*:3}"
    ! env -C "${folder:-build}" ../source/configure --quiet "${options[@]}" --disable-dependency-tracking \
        ac_cv_{c,cxx}_compiler_gnu=yes ac_cv_prog_{cc,cxx}_g=yes ac_cv_prog_{cc_c11,cxx_cxx11}= \
        ac_cv_objext=o am_cv_prog_cc_c_o=yes "${@:3}" >"$log" 2>&1 || fail "it was accepted"
    cat "$log"
    expect_line "^configure: error: .*$1"
    expect_line "$2"
}

# program FILE TEXT
program() {
    mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

mkdir "my build"
folder="my build" refused "has a blank" "Move the folder"
refused "no C compiler" "install gcc" CC=absent
refused "no C\+\+ compiler" "install g\+\+" CXX=absent

mkdir -p mpi/include
ompi=--with-ompi=$scratch/mpi
refused "mpicc was not found" "install libopenmpi-dev" "$ompi"
program mpi/bin/mpicc 'echo "gcc: unrecognized option"; exit 1'
refused "is not Open MPI's" "--with-ompi=PREFIX" "$ompi"
program mpi/bin/mpicc "case \$1 in *version) echo Open MPI ;; *incdirs) echo $scratch/mpi/include ;; esac"
printf '#define OMPI_%s_VERSION %s\n' MAJOR 3 MINOR 1 >mpi/include/mpi.h
refused "is of Open MPI 3.1" "4.1, 5.0 or 6.0" "$ompi"
printf '#define OMPI_%s_VERSION %s\n' MAJOR 4 MINOR 1 >mpi/include/mpi.h
refused "not a configured source tree" "scripts/ompi-source" "$ompi" --with-ompi-src="$scratch/mpi"
touch mpi/opal_config.h
refused "internal headers are missing" "run scripts/ompi-source" "$ompi" --with-ompi-src="$scratch/mpi"
echo '#include <absent/event.h>' >mpi/ompi_config.h
refused "internal headers do not compile" "libevent-dev" "$ompi" --with-ompi-src="$scratch/mpi"
expect_line "ompi_config.h:.*absent/event.h"
refused "prefix: .* has a blank" "Choose another" --prefix="/opt/my tools"

toolkit="Install the whole CUDA Toolkit, 12.4 or later"
nvcc=NVCC=$scratch/cuda/bin/nvcc
refused "nvcc was not found" "$toolkit" "$nvcc"
program cuda/bin/nvcc 'echo "unsupported GNU version" >&2; exit 1'
program cuda/bin/bin2c ''
mkdir cuda/include
echo '#define CUDA_VERSION 12030' >cuda/include/cuda.h
refused "is too old" "$toolkit" "$nvcc"
rm -r cuda/include
ln -s "$cuda"/{include,lib64} cuda
refused "cannot compile" "NVCCFLAGS='-ccbin" "$nvcc"
expect_line "^unsupported GNU version"

# configure gets past a gcc that has no C++, to the next mistake.
program only-c/gcc "case \$* in *'-x c++'*) exit 1 ;; esac; exec $(command -v gcc) \"\$@\""
PATH=$scratch/only-c:$PATH refused 'cannot build for "12"' "nvcc --list-gpu-code" --with-cuda-arch=12
