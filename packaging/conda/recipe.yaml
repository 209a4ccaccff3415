# For rattler-build. It builds the tree that it lies in, with conda-forge's compilers and CUDA.
package:
  name: coll-gpu
  version: 0.1.0

source:
  path: ../..

build:
  skip: not linux
  script:
    file: build.sh
    env:
      # More options for configure, such as --with-cuda-arch=90.
      CONFIGURE_FLAGS: ${{ env.get("CONFIGURE_FLAGS", default="") }}
      MAKEFLAGS: ${{ env.get("MAKEFLAGS", default="") }}
  dynamic_linking:
    missing_dso_allowlist: [libcuda.so.1]

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cuda-nvcc ${{ cuda_compiler_version }}.*
    - cuda-nvtx-dev
    - autoconf
    - automake
    - libtool
    - make
    # For scripts/ompi-source.
    - bzip2
    - curl
    - perl
    - pkg-config
  host:
    - openmpi 5.0.*
    - ucx
  run:
    # A build serves one series.
    - openmpi 5.0.*
    # The first that takes device memory on any thread.
    - ucx >=1.19
    # UCX's CUDA support needs it, but its package does not ask for it.
    - cuda-cudart
  ignore_run_exports:
    by_name: [cuda-version, libstdcxx, ucx]

tests:
  - script:
      - "ompi_info | grep 'MCA coll: gpu'"
      - coll-gpu-info --version

about:
  summary: Open MPI collectives on CUDA device buffers
  license: BSD-3-Clause
  license_file: LICENSE
