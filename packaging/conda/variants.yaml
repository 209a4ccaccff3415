# The package needs only the driver, and a build with CUDA 12 serves the most drivers.
cuda_compiler_version: ["12.9"]
# The newest GCC that it supports.
c_compiler_version: ["14"]
cxx_compiler_version: ["14"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
